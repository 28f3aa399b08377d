"""The manual's examples run as they are printed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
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
        ("docs/usage.md", "out.jpg"),
        ("docs/jpeg.md", "out.jpg"),
        ("docs/glow.md", "wide.png"),
        ("docs/text.md", "note.txt"),
    ],
)
@pytest.mark.slow
def test_the_python_runs(page, carrier):
    names = {}
    exec(first_example(page, "python"), names)
    assert stegokit.extract(carrier, names["key"]) == b"meet at noon"


@pytest.mark.parametrize("page", ["docs/usage.md", "docs/text.md"])
@pytest.mark.slow
def test_the_commands_run(page):
    for command in commands(page):
        assert main(command) == 0, command
    assert Path("found.bin").read_bytes() == SECRET


@pytest.mark.slow
def test_the_quick_start_runs_as_pasted_and_leaves_the_clone_clean():
    Path("clone/bench").mkdir(parents=True)
    for name in ("bench/coffee.jpg", ".gitignore"):
        shutil.copy(ROOT / name, Path("clone", name))
    install, *shell = first_example("README.md", "sh").splitlines()
    assert install.endswith("pip install .")
    script = [
        "git init -q",
        "git add .",
        *shell,
        'python -c "$0"',
        "git ls-files --others --exclude-standard",
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["sh", "-ec", "\n".join(script), first_example("README.md", "python")]
    done = subprocess.run(
        command, cwd="clone", env=os.environ | {"PATH": path}, capture_output=True, check=True
    )
    assert done.stdout == Path("clone/note.txt").read_bytes()


@pytest.mark.slow
def test_the_album_examples_run():
    Path("plans").mkdir()
    for name in ("report.pdf", "plans/a"):
        Path(name).write_bytes(SECRET)
    for command in commands("docs/albums.md"):
        assert main(command) == 0, command
    assert Path("found/plans/a").read_bytes() == SECRET
    shutil.rmtree("found")
    exec(first_example("docs/albums.md", "python"), {})
    assert Path("found/report.pdf").read_bytes() == SECRET


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.slow
def test_the_training_commands_run_when_given_a_head_start(photo_folder):
    shutil.copy(ROOT / "train/recipes/clpstnet.toml", "mine.toml")
    shutil.copytree(photo_folder, "my-photos")
    train, *rest = commands("docs/training.md")
    for command in ([*train, "--from", "clpstnet", "--steps", "1"], *rest):
        assert main(command) == 0, command
    assert Path("found.bin").read_bytes() == SECRET
