"""Slips on the command line lose nothing silently, and leak no key."""

import json
import os
import sys
from pathlib import Path

import click
import pytest
from PIL import Image

import stegokit
from stegokit.cli import main


@pytest.fixture
def covers(run, photo):
    Path("covers").mkdir()
    Path("messages").mkdir()
    for name in "abc":
        Image.fromarray(photo[:64, :64]).save(f"covers/{name}.png")
        Path("messages", name).write_text(name)


def test_no_option_of_any_command_drops_a_value(run):
    from stegokit.cli import _stegokit

    context, checked = click.Context(_stegokit), []
    for name in _stegokit.list_commands(context):
        command = _stegokit.get_command(context, name)
        for option in command.get_params(click.Context(command)):
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                status, _, err = run(f"{name} {option.opts[0]} 1 {option.opts[-1]} 2")
                assert (status, "more than once" in err) == (2, True), (name, option.name)
                checked.append(option.opts[0])
    assert {"--input", "--cover", "--output", "--like"} <= set(checked)


@pytest.mark.parametrize(
    "line",
    [
        "extract -k my.key out.png -o found/",
        "embed -k my.key -c out.png -i secret.bin -o found/",
        "keygen -o found/",
        "keygen -o found/.",
    ],
)
@pytest.mark.slow
def test_a_folders_name_never_becomes_a_file(run, line):
    run("embed -k my.key -c photo.jpg -i secret.bin -o out.png")
    status, _, err = run(line)
    assert (status, "names a folder" in err, os.path.lexists("found")) == (2, True, False)


@pytest.mark.parametrize("broken", ["covers/b.png", "messages/b"])
@pytest.mark.parametrize(
    "make", [lambda path: path.symlink_to("missing"), lambda path: path.symlink_to(path.name), os.mkfifo]
)
@pytest.mark.slow
def test_an_unreadable_entry_is_reported_and_keeps_its_place_in_the_pairing(run, covers, key, broken, make):
    Path(broken).unlink()
    make(Path(broken))
    status, out, _ = run("embed -k my.key -c covers -i messages -o out --json")
    assert (status, [bool(row["error"]) for row in json.loads(out)]) == (2, [False, True, False])
    assert stegokit.extract("out/c.png", key) == b"c"


def test_an_unreadable_subfolder_is_reported_and_stops_a_pairing(run, covers, monkeypatch):
    Path("covers/b").mkdir()

    def scandir(path, real=os.scandir):  # permissions do not stop the root user
        if str(path) == "covers/b":
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    status, out, _ = run("embed -k my.key -c covers -i secret.bin -o out")
    assert (status, b"unreadable folder" in out, len(list(Path("out").iterdir()))) == (2, True, 3)
    status, _, err = run("embed -k my.key -c covers -i messages -o paired")
    assert (status, "cannot be paired" in err, Path("paired").exists()) == (2, True, False)


def test_the_key_file_is_never_the_message(run, covers, key):
    assert run("embed -k my.key -c photo.jpg -i my.key -o out.png")[0] == 2
    assert run("embed -k my.key -c photo.jpg -o out.png", key.to_text().encode("utf-16"))[0] == 2
    key.save("messages/b", overwrite=True)
    assert b"key file itself" in run("embed -k my.key -c covers -i messages -o out")[1]
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.png", "c.png"]


@pytest.mark.parametrize(
    "line",
    [
        "extract photo.jpg -k {}",
        "extract {} -k my.key",
        "extract photo.jpg {}",
        "{}",
        "extract --key={} photo.jpg",
    ],
)
def test_no_error_repeats_a_key(run, key, line):
    secret = key.to_text().strip()
    status, out, err = run(line.format(secret))
    assert (status, secret[-32:] in out.decode() + err) == (2, False)


def test_a_passphrase_given_as_the_key_file_is_not_repeated(run):
    status, _, err = run("extract photo.jpg -k hunter2")
    assert (status, "hunter2" in err) == (2, False)


@pytest.mark.slow
def test_a_guessable_passphrase_needs_a_salt_to_embed(run, monkeypatch):
    embed = "embed -c photo.jpg -i secret.bin -o out.png"
    monkeypatch.setenv("STEGOKIT_PASSPHRASE", "password123")
    status, _, err = run(embed)
    assert (status, "keygen --passphrase" in err, "--salt" in err, "password123" in err) == (
        2,
        True,
        True,
        False,
    )
    assert run(f"{embed} --salt acme")[0] == 0
    assert run("extract out.png")[0] == 1
    assert run("extract out.png --salt acme")[:2] == (0, Path("secret.bin").read_bytes())
    monkeypatch.setenv("STEGOKIT_PASSPHRASE", run("keygen --passphrase")[1].decode().strip())
    assert run(f"{embed} --force")[0] == 0


def test_extract_tries_each_key(run):
    run("keygen -o new.key")
    run("embed -k my.key -c photo.jpg -i secret.bin -o out.png")
    for model in ("", "-m clpstnet"):
        assert run(f"extract -k new.key -k my.key out.png {model}")[:2] == (
            0,
            Path("secret.bin").read_bytes(),
        )


@pytest.mark.slow
def test_format_serves_one_file_and_a_pipe(run):
    embed = "embed -k my.key -c photo.jpg -i secret.bin"
    assert run(f"{embed} --format tiff")[1].startswith(b"II*")
    assert run(f"{embed} --format webp-lossless -o out.webp")[2].startswith(
        "Wrote WEBP-LOSSLESS with clpstnet,"
    )
    assert run(f"{embed} --format png -o carrier")[0] == run("extract -k my.key carrier")[0] == 0
    assert "does not match" in run(f"{embed} --format png -o out.jpg")[2]


@pytest.mark.parametrize("stream", ["stdin", "stdout"])
def test_a_closed_standard_stream_is_named(run, monkeypatch, capsysbinary, stream):
    with monkeypatch.context() as patch:
        patch.setattr(sys, stream, None)
        assert main(["extract", "-k", "my.key"] if stream == "stdin" else ["keygen"]) == 2
    assert b"is closed" in capsysbinary.readouterr().err


@pytest.mark.parametrize(
    "line",
    [
        "extract -k my.key loop",
        "extract -k loop photo.jpg",
        "extract -k my.key photo.jpg -m loop",
        "extract -k my.key . -o loop",
        "embed -k my.key -c loop -i secret.bin -o out.png",
        "embed -k my.key -c photo.jpg -i loop -o out.png",
        "embed -k my.key -c photo.jpg -i secret.bin -o loop/out.png",
        "export clpstnet -o loop",
    ],
)
def test_a_loop_of_links_gives_no_traceback(run, line):
    Path("loop").symlink_to("loop")
    status, _, err = run(line)
    assert (status, "Traceback" in err) == (2, False)


def test_closed_standard_error_stops_no_folder_and_spoils_no_output(run, covers, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert run("embed -k my.key -c covers -i secret.bin -o out")[0] == 0
    monkeypatch.setattr(sys, "stderr", None)
    assert run("extract -k my.key missing.png")[:2] == (2, b"")


def test_a_damaged_picture_gives_one_message_and_no_python_warning(run, recwarn):
    status, _, err = run("extract -k my.key", b"II*\0\xff\xff\0\0")
    assert (status, err.count("\n"), list(recwarn)) == (2, 1, [])
