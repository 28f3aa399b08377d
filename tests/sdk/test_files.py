import errno
import io
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from stegokit import InputError, Key, load
from stegokit.media.files import read_file, read_limited, write_file, write_folder
from stegokit.registry import model_folder


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_file(tmp_path / "out", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        write_file(tmp_path / "out", b"new", overwrite=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"out": b"old"}


def test_a_failed_folder_leaves_nothing(tmp_path):
    def fail():
        with write_folder(tmp_path / "out") as draft:
            (draft / "mark").touch()
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("foreign", ["thesis.txt", "manifest.json"])
def test_only_a_folder_that_is_just_a_bundle_is_replaced(tmp_path, foreign):
    def replace():
        with write_folder(tmp_path / "out", overwrite=True) as draft:
            (draft / "new").touch()

    shutil.copytree(model_folder("clpstnet"), tmp_path / "out")
    (tmp_path / "out" / foreign).write_text('{"name": "mine"}')
    with pytest.raises(InputError, match="will not be replaced"):
        replace()
    (tmp_path / "out" / foreign).unlink()
    shutil.copytree(model_folder("clpstnet"), tmp_path / "out", dirs_exist_ok=True)
    replace()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "new"]


def test_reading_stops_at_the_limit(tmp_path):
    (tmp_path / "in").write_bytes(bytes(11))
    assert read_file(tmp_path / "in", 11) == bytes(11)
    with pytest.raises(InputError, match="limit of 10"):
        read_file(tmp_path / "in", 10)
    with pytest.raises(InputError, match="limit of 10"):
        read_limited(io.BytesIO(bytes(11)), 10, "A stream")


def test_a_folder_that_appears_meanwhile_is_kept(tmp_path):
    def write():
        with write_folder(tmp_path / "out"):
            (tmp_path / "out").mkdir()
            (tmp_path / "out/thesis.txt").touch()

    with pytest.raises(InputError, match="will not be replaced"):
        write()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "thesis.txt"]


@pytest.mark.parametrize(
    "writing",
    [
        "os.fsync = lambda _: os._exit(9); write_file('out', b'new')",
        "with write_folder('out') as draft: (draft / 'part').touch(); os._exit(9)",
    ],
)
@pytest.mark.slow
def test_a_kill_leaves_nothing_under_the_final_name(tmp_path, writing):
    script = f"import os; from stegokit.media.files import write_file, write_folder\n{writing}"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 9
    assert [path.suffix for path in tmp_path.iterdir()] == [".part"]


@pytest.mark.parametrize("name", [None, 3, "a\0b"])
def test_what_is_no_name_is_refused(name):
    for use in (Key.load, Key.generate().save, load):
        with pytest.raises(InputError, match="name of a file"):
            use(name)


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_a_writer_that_arrives_meanwhile_keeps_its_file(tmp_path, monkeypatch, has_hard_links):
    def no_links(*paths):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not has_hard_links:
        monkeypatch.setattr(os, "link", no_links)
    write_file(tmp_path / "free", b"mine")
    monkeypatch.setattr(os, "fsync", lambda descriptor: (tmp_path / "out").write_bytes(b"theirs"))
    with pytest.raises(InputError, match="exists"):
        write_file(tmp_path / "out", b"mine")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "out": b"theirs",
        "free": b"mine",
    }


def test_only_one_of_many_writers_wins_a_name(tmp_path):
    start = threading.Barrier(4)

    def wins(number):
        start.wait()
        with suppress(InputError):
            write_file(tmp_path / str(number // 4), b"%d" % number)
            return number

    with ThreadPoolExecutor(4) as pool:
        winners = [number for number in pool.map(wins, range(400)) if number is not None]
    assert winners == [int((tmp_path / str(name)).read_bytes()) for name in range(100)]


def test_a_name_that_ends_in_a_slash_is_not_written_as_a_file(tmp_path):
    with pytest.raises(InputError, match="names a folder"):
        Key.generate().save(f"{tmp_path}/keys/")
    assert not list(tmp_path.iterdir())
