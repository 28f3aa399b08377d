import errno
import io
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import Mock

import pytest
from PIL import Image

from stegokit.registry import model_names


@pytest.mark.parametrize(
    ("choice", "output"),
    [
        ("--cover photo.jpg", "out.png"),
        ("--cover photo.jpg", "out.JPG"),
        ("--cover photo.jpg", "out.webp"),
        ("--model glow-terrain --size 128x64", "out.png"),
        ("--model glow-flowers", "out.png"),
        ("--model text-vae --like Rain.", "out.txt"),
        ("--coder greedy", "out.txt"),
    ],
)
@pytest.mark.slow
def test_a_file_goes_in_and_comes_out(run, choice, output):
    assert run("keygen -o new.key")[0] == 0
    assert run(f"embed --key new.key {choice} -i secret.bin -o {output}")[:2] == (0, b"")
    assert run(f"extract --key new.key {output} -o found.bin")[:2] == (0, b"")
    assert Path("found.bin").read_bytes() == Path("secret.bin").read_bytes()
    assert run(f"extract --key my.key {output} -o none.bin")[0] == 1
    assert not Path("none.bin").exists()


@pytest.mark.slow
def test_standard_streams_and_a_passphrase(run, monkeypatch):
    monkeypatch.setenv("STEGOKIT_PASSPHRASE", "plum vortex 91 gander")
    _, carrier, _ = run("embed --cover photo.jpg --format png", b"\xff\0piped\n")
    assert Image.open(io.BytesIO(carrier)).format == "PNG"
    assert run("extract -", carrier)[:2] == (0, b"\xff\0piped\n")


@pytest.mark.slow
def test_binary_is_kept_off_a_terminal(run, monkeypatch):
    run("embed -k my.key -c photo.jpg -i secret.bin -o binary.png")
    run("embed -k my.key -c photo.jpg -o text.png", "naïve\n".encode())
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("extract -k my.key binary.png")[:2] == (2, b"")
    assert run("extract -k my.key text.png")[:2] == (0, "naïve\n".encode())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("keygen -o my.key", "exists"),
        ("embed -k my.key -c photo.jpg -o secret.bin", "exists"),
        ("embed -k my.key -c photo.jpg -i secret.bin -o photo.jpg --force", "also an input"),
        ("extract -k my.key photo.jpg -o my.key --force", "also an input"),
        ("embed -k my.key -c photo.jpg -m clpstnet -i secret.bin -o out.jpg", "lossy"),
        ("embed -k my.key -c photo.jpg -i photo.jpg -o out.jpg", "holds"),
        ("embed -k my.key -c photo.jpg -i missing -o out.png", "Cannot read missing"),
        ("embed -k my.key -c photo.jpg -i secret.bin -o missing/out.png", "Cannot write"),
        ("embed -k my.key -c secret.bin -i secret.bin -o out.png", "not an image"),
        ("embed -k secret.bin -c photo.jpg -i secret.bin -o out.png", "not a key"),
        ("embed -k my.key -c photo.jpg --size 64x64 -i secret.bin -o out.png", "takes no --size"),
        ("embed -k my.key -m clpstnet -i secret.bin -o out.png", "needs --cover"),
        ("embed -k my.key -m nothing -i secret.bin -o out.png", "neither a bundle"),
        ("embed -k my.key -i secret.bin -o out.png", "Give --cover"),
        ("extract -k my.key secret.bin -o out.bin", "not an image"),
        ("embed -k my.key -m text-vae -i secret.bin -o out.png", "writes text"),
        ("embed -k /dev/stdin -c photo.jpg -o out.png", "only once"),
        ("embed -k /dev/stdin -c . -o out", "only once"),
        ("embed -k my.key --input= -m text-vae -o out.txt", "name is empty"),
        ("export clpstnet -o . --force", "current one"),
        ("export secret.bin -o out", "needs --data"),
        ("export . --data . -o . --force", "also the input"),
        ("embed -k my.key -c photo.jpg -i secret.bin -o out.png --json", "not for one file"),
        ("extract -k my.key .", "give a folder"),
        *(
            pytest.param(
                *case, marks=pytest.mark.skipif(not find_spec("torch"), reason="needs the train extra")
            )
            for case in (
                ("export secret.bin --data . -o out", "not a checkpoint"),
                ("train nothing --data . -o out", "neither a recipe"),
            )
        ),
    ],
)
@pytest.mark.slow
def test_a_failure_names_its_cause_and_changes_nothing(run, line, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(line)
    assert (status, out) == (2, b"")
    assert cause in err
    assert "Traceback" not in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_standard_output_is_written_whole_or_fails(run, monkeypatch):
    run("embed -k my.key -c photo.jpg -i secret.bin -o out.png")
    assert run(f"extract -k my.key out.png -o {os.devnull}")[0] == 0
    taken = bytearray()

    def take_a_little(data):
        taken.extend(data[:10])
        return len(data[:10])

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Mock(**{"isatty.return_value": False, "buffer.write": take_a_little}))
        assert (run("extract -k my.key out.png")[0], taken) == (0, Path("secret.bin").read_bytes())
        sys.stdout.buffer.write = Mock(side_effect=BrokenPipeError(errno.EPIPE, "Broken pipe"))
        assert run("extract -k my.key out.png")[0] == 2


def test_a_report_into_a_closed_pipe_is_not_taken_for_no_message(run, monkeypatch):
    monkeypatch.setattr("click.echo", Mock(side_effect=BrokenPipeError(errno.EPIPE, "Broken pipe")))
    assert run("models")[0] == 2


def test_force_overwrites(run):
    before = Path("my.key").read_bytes()
    assert run("keygen -o my.key --force")[0] == 0
    assert Path("my.key").read_bytes() != before


def test_reports(run, clpstnet):
    assert int(run("capacity --cover photo.jpg --format png")[1]) == clpstnet.capacity("photo.jpg")
    assert json.loads(run("capacity -c photo.jpg -m clpstnet --json")[1])[
        "capacity_bytes"
    ] == clpstnet.capacity("photo.jpg")
    assert [row["name"] for row in json.loads(run("models --json")[1])] == model_names()


@pytest.mark.slow
def test_no_carrier_imports_a_training_library():
    script = (
        "import sys; from stegokit.cli import main\n"
        "assert main(['demo', '--engine', 'cpu']) == main(['--help']) == 0\n"
        "assert not {'torch', 'onnx', 'scipy', 'transformers', 'safetensors'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(("source", "suggested"), [("--cover photo.jpg", True), ("-m glow-terrain", False)])
@pytest.mark.slow
def test_robust_is_suggested_only_where_it_can_be_given(run, source, suggested):
    status, _, err = run(f"embed -k my.key {source} -i secret.bin -o out.png")
    assert (status, "Recompression" in err, "--robust" in err) == (0, True, suggested)
