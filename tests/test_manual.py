"""The manual's examples run as they are printed."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import stegokit
from stegokit.bench.sample import SAMPLE_PHOTO
from stegokit.cli import main

ROOT = Path(__file__).parents[1]
SECRET = b"\0secret"


@pytest.fixture(autouse=True)
def _users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE_PHOTO, "photo.jpg")
    Path("photos").mkdir()
    shutil.copy(SAMPLE_PHOTO, "photos")
    Path("secret.bin").write_bytes(SECRET)


def first_example(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)[0]


def commands(page):
    lines = re.findall(r"^stegokit (.*)", first_example(page, "sh"), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize(
    ("page", "carrier"),
    [
        ("README.md", "out.png"),
        ("docs/usage.md", "out.jpg"),
        ("docs/glow.md", "wide.png"),
        ("docs/text.md", "note.txt"),
    ],
)
def test_the_python_runs(page, carrier):
    names = {}
    exec(first_example(page, "python"), names)
    assert stegokit.extract(carrier, names["key"]) == b"meet at noon"


@pytest.mark.parametrize("page", ["README.md", "docs/usage.md", "docs/text.md"])
def test_the_commands_run(page):
    for command in commands(page):
        assert main(command) == 0, command
    assert Path("found.bin").read_bytes() == SECRET


def test_the_training_commands_run_when_given_a_head_start(photo_folder):
    shutil.copy(ROOT / "train/recipes/clpstnet.toml", "mine.toml")
    shutil.copytree(photo_folder, "my-photos")
    train, *rest = commands("docs/training.md")
    for command in ([*train, "--from", "clpstnet", "--steps", "1"], *rest):
        assert main(command) == 0, command
    assert Path("found.bin").read_bytes() == SECRET
