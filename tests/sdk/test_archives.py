import io
import os
import stat
import struct
import tarfile
import warnings
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stegokit import InputError, archives, pack, unpack
from stegokit.media import names

TREE = {"Füße/深い/ünï cödé.txt": b"deep", "Füße/.hidden": b"", "Füße/nested.zip": b"PK\1\2" * 30_000}


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(tree):
    for name, data in tree.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def zipped(*entries, method=zipfile.ZIP_DEFLATED, data=b"data"):
    with warnings.catch_warnings(), zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        warnings.simplefilter("ignore")  # of a name that is used twice
        for entry in entries:
            archive.writestr(entry, data)
    return file.getvalue()


def test_names_contents_and_times_come_back_and_any_zip_tool_reads_them():
    make(TREE | {"other/report.pdf": b"%PDF"})
    Path("Füße/empty").mkdir()
    os.utime("other/report.pdf", (1_600_000_000,) * 2)
    data = pack(["Füße/", Path("other/report.pdf")])
    written = unpack(data, "out")
    zipfile.ZipFile(io.BytesIO(data)).extractall("plain")
    assert contents("out") == contents("plain") == TREE | {"report.pdf": b"%PDF"}
    assert sorted(written) == sorted(Path("out", name) for name in contents("out"))
    assert Path("out/Füße/empty").is_dir()
    status = Path("out/report.pdf").stat()
    assert (status.st_mtime, stat.S_IMODE(status.st_mode)) == (1_600_000_000, 0o600)


def test_the_current_folder_has_its_name_and_a_link_becomes_a_file(tmp_path, monkeypatch):
    make({"notes/a": b"a"})
    Path("notes/b").symlink_to("a")
    monkeypatch.chdir("notes")
    unpack(pack("."), tmp_path / "out")
    assert contents(tmp_path / "out") == {"notes/a": b"a", "notes/b": b"a"}
    assert not (tmp_path / "out/notes/b").is_symlink()


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda: Path("in/b").symlink_to("missing"), "Cannot read in/b"),
        (lambda: Path("in/b").symlink_to("."), "links to a folder that holds it"),
        (lambda: os.mkfifo("in/b"), "neither a regular file"),
        (lambda: Path("in/A").touch(), "'in/A' and 'in/a' collide"),
        (lambda: Path("in/aux.txt").touch(), "not allowed on Windows"),
        (lambda: Path("in/back\\slash").touch(), "not allowed on Windows"),
        (lambda: Path(os.fsdecode(b"in/\xff")).touch(), "not valid Unicode"),
        (lambda: Path("in", *"d" * 101).mkdir(parents=True), "too deep"),
        (lambda: os.truncate("in/a", 2**27 + 1), "past the limit"),
    ],
)
def test_what_cannot_be_packed_whole_is_refused(prepare, cause):
    make({"in/a": b"a"})
    prepare()
    with pytest.raises(InputError, match=cause):
        pack(["in"])


def test_two_files_of_one_name_and_no_files_are_refused():
    make({"one/a": b"1", "two/a": b"2"})
    for paths, cause in ((["one/a", "two/a"], "occurs twice"), ([], "nothing"), (3, "name of a file")):
        with pytest.raises(InputError, match=cause):
            pack(paths)


def link_entry():
    entry = zipfile.ZipInfo("link")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (["../up"], "outside"),
        (["a/../../up"], "outside"),
        (["..\\up"], "outside"),
        (["/absolute"], "outside"),
        (["C:/drive"], "Windows"),
        (["a:stream"], "Windows"),
        (["NUL"], "Windows"),
        (["dot."], "Windows"),
        (["\x1b[2J"], r"'\\x1b\[2J' is not allowed"),
        (["é" * 200], "too long"),
        ([("n" * 250 + "/") * 20 + "b"], "too long"),
        (["a/" * 101 + "b"], "too deep"),
        (["Read.me", "READ.ME"], "collide"),
        (["Dir/a", "dir/b"], "collide"),
        (["\u00e9", "e\u0301"], "collide"),
        (["a", "a"], "twice"),
        (["a", "a/b"], "twice"),
        ([link_entry()], "is a link"),
    ],
)
def test_an_unsafe_name_is_reported_and_nothing_is_written(entries, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        unpack(zipped("first", *entries), "deep/out", overwrite=True)
    assert not list(tmp_path.iterdir())


def test_other_tools_spellings_of_a_name_unpack_alike():
    unpack(zipped("./", "./a/", "a\\b", "./a/c"), "out")
    assert contents("out") == {"a/b": b"data", "a/c": b"data"}


def test_nothing_is_overwritten_unasked():
    make({"out/b": b"old"})
    with pytest.raises(InputError, match="exists"):
        unpack(zipped("a", "b"), "out")
    assert contents("out") == {"b": b"old"}
    unpack(zipped("a", "b"), "out", overwrite=True)
    assert contents("out") == {"a": b"data", "b": b"data"}


@pytest.mark.parametrize(("target", "name"), [("elsewhere", "link/file"), ("elsewhere/file", "link")])
def test_a_link_in_the_folder_is_not_followed(target, name):
    make({"elsewhere/file": b"old", "out/other": b""})
    Path("out/link").symlink_to(Path(target).resolve())
    with pytest.raises(InputError, match="is a link"):
        unpack(zipped(name), "out", overwrite=True)
    assert contents("elsewhere") == {"file": b"old"}


def test_limits_are_checked_before_any_entry_is_parsed_or_inflated(monkeypatch):
    many, large = zipped(*map(str, range(101))), zipped("a", "b", data=bytes(600))
    monkeypatch.setattr(names, "MAX_NAMES", 100)
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(InputError, match="1,200 bytes, which is past the limit"):
        unpack(large, "out")
    monkeypatch.setattr(zipfile, "ZipInfo", None)
    with pytest.raises(InputError, match="limit of 100 files"):
        unpack(many, "out")


def test_the_folders_in_a_name_count_towards_the_limit():
    with pytest.raises(InputError, match="limit of 20,000 files and folders"):
        unpack(zipped(*(f"{number}/{'a/' * 98}b" for number in range(201))), "out")
    assert not Path("out").exists()


def test_a_zip_file_inside_another_archive_is_not_taken_for_it():
    make({"in/a.txt": b"lost", "in/letter.docx": zipped("word/document.xml")})
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        archive.add("in")
    packed = pack("in")
    for data in (tar.getvalue(), packed[: packed.rindex(b"PK\5\6")]):
        with pytest.raises(InputError, match="not a ZIP archive"):
            unpack(data, "out")


def test_damage_a_false_size_and_other_methods_are_refused():
    understated = zipped("a", data=bytes(10**6)).replace(struct.pack("<I", 10**6), struct.pack("<I", 10))
    damaged = zipped("a", "b", method=zipfile.ZIP_STORED).replace(b"bdata", b"bdate")
    for data in (b"plain", damaged, understated, zipped("a", method=zipfile.ZIP_BZIP2)):
        with pytest.raises(InputError):
            unpack(data, "out")
    assert not Path("out").exists()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_mutated_archive_unpacks_inside_its_folder_or_is_refused(tmp_path, edits):
    data = bytearray(zipped("aa/bb/cc", "dd/", "é"))
    for place, value in edits:
        data[place % len(data)] = value
    try:
        written = unpack(data, "out", overwrite=True)
    except InputError:
        written = []
    assert all(tmp_path / "out" in path.resolve().parents for path in written)
    assert {path.name for path in tmp_path.iterdir()} <= {"out"}
