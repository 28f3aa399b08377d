import json
import sys
from pathlib import Path

import pytest
from PIL import Image


@pytest.fixture
def covers(run, photo):
    Path("covers/deep").mkdir(parents=True)
    for name in ("a.png", "a.JPG", "deep/föto 1.jpg"):
        Image.fromarray(photo[:300, :300]).save(Path("covers", name))
    Path("covers/.DS_Store").touch()
    Path("covers/Thumbs.db").touch()


def contents(folder):
    return {path.as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["png", "jpg"])
@pytest.mark.slow
def test_each_cover_takes_the_message_and_a_bad_one_stops_nothing(run, covers, kind):
    Path("covers/broken.png").write_text("no")
    status, out, _ = run(f"embed -k my.key -c covers -i secret.bin -o out --format {kind} --json")
    assert status == 2
    assert [Path(row["cover"]).name for row in json.loads(out) if row["error"]] == ["broken.png"]
    assert set(contents("out")) == {f"out/{name}.{kind}" for name in ("a.png", "a.JPG", "deep/föto 1")}
    assert run("extract -k my.key out -o found")[0] == 0
    assert list(contents("found").values()) == [Path("secret.bin").read_bytes()] * 3


@pytest.mark.parametrize("carrier", ["-c covers", "-m text-vae", "-m glow-terrain"])
@pytest.mark.slow
def test_each_message_takes_a_carrier_that_does_not_bear_its_name(run, covers, carrier):
    Path("messages").mkdir()
    for name in ("plan", "payroll"):
        Path("messages", name).write_text(name)
    assert run(f"embed -k my.key {carrier} -i messages -o out")[0] == 0
    assert not any("pla" in name or "pay" in name for name in contents("out"))
    assert run("extract -k my.key out -o found")[0] == 0
    assert sorted(contents("found").values()) == [b"payroll", b"plan"]


def test_nothing_is_overwritten_unasked_and_no_input_ever(run, covers):
    assert run("embed -k my.key -c covers -i secret.bin -o covers/out")[0] == 0
    before = contents("covers")
    status, out, _ = run("embed -k my.key -c covers -i secret.bin -o covers/out")
    assert (status, out.count(b"exists")) == (2, 3)
    assert (
        run("embed -k my.key -c covers/out -i secret.bin -o covers/out --force")[1].count(b"also an input")
        == 3
    )
    assert contents("covers") == before


def test_no_message_is_status_1_and_a_terminal_sees_progress(run, covers, monkeypatch):
    Path("covers/deep/föto 1.jpg").rename("covers/deep/\x1b[2J.jpg")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    status, out, err = run("extract -k my.key covers/deep -o found")
    assert (status, Path("found").exists()) == (1, False)
    assert b"\\x1b[2J.jpg" in out
    assert "100%" in err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("extract -k my.key empty -o out", "no files"),
        ("embed -k my.key -i covers -c photo.jpg -o out", "a cover for"),
    ],
)
def test_unusable_folders_are_refused(run, covers, line, cause):
    Path("empty").mkdir()
    status, _, err = run(line)
    assert status == 2
    assert cause in err
