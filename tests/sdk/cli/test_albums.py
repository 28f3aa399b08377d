import json
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

SPLIT = "embed -k my.key -c album --split -o out"


@pytest.fixture(autouse=True)
def _files(run, photo, rng):
    Path("album/day 2").mkdir(parents=True)
    for number, name in enumerate(("a.PNG", "b.tif", "day 2/c.bmp")):
        Image.fromarray(photo[100:200, 100 * number :][:, :100]).save(Path("album", name))
    Path("plans/später").mkdir(parents=True)
    Path("plans/später/地図.bin").write_bytes(rng.bytes(3000))


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_named_files_go_through_one_carrier(run):
    assert run("embed -k my.key -c album/a.PNG --add plans --add secret.bin -o out.png")[0] == 0
    status, _, err = run("extract -k my.key out.png -o found.zip")
    assert (status, "--unpack" in err) == (0, True)
    assert run("extract -k my.key out.png --unpack -o found/")[0] == 0
    assert contents("found/plans") == contents("plans")
    assert Path("found/secret.bin").read_bytes() == Path("secret.bin").read_bytes()
    assert "exists" in run("extract -k my.key out.png --unpack -o found")[2]
    assert run("extract -k my.key out.png --unpack -o found --force")[0] == 0
    shutil.copy("out.png", "plans")
    assert "--unpack" in run("extract -k my.key plans -o each")[2]


def test_a_folder_goes_through_an_album_that_keeps_its_names(run, monkeypatch):
    Path("album/clip.mov").write_bytes(bytes(50))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    status, out, err = run(f"{SPLIT} --add plans --json")
    assert (status, len(json.loads(out)), "Left out: album/clip.mov" in err, "100%" in err) == (
        0,
        3,
        True,
        True,
    )
    assert "\nLeft out" in err  # and not on the progress bar's line
    assert set(contents("out")) == {"a.PNG", "b.tif", "day 2/c.bmp"}
    status, out, err = run("extract -k my.key out/b.tif")
    assert (status, out, "part 2 of 3" in err) == (2, b"", True)
    Path("out/a.PNG").rename("renamed.png")
    status, _, err = run("extract -k my.key out --join --unpack -o found")
    assert (status, "Found 2 of 3" in err, Path("found").exists()) == (1, True, False)
    shutil.copy("album/a.PNG", "out")
    assert run("extract -k my.key out renamed.png --join --unpack -o found")[0] == 0
    assert contents("found/plans") == contents("plans")


@pytest.mark.slow
def test_a_jpeg_keeps_its_name_beside_a_converted_one_and_cautions_are_shown(run, photo, rng):
    for name in ("d.jpg", "d.webp", "e.jfif"):
        Image.fromarray(photo[100:228, 200:328]).save(Path("album", name))
    message = rng.bytes(int(run("capacity -c album")[1]) // 4)
    status, _, err = run(SPLIT, message)
    assert (status, "likely to be detected" in err, "chat apps" in err) == (0, True, True)
    assert set(contents("out")) == {"a.PNG", "b.tif", "day 2/c.bmp", "d.jpg", "d.webp.jpg", "e.jfif"}
    assert run("extract -k my.key --join out")[:2] == (0, message)


def test_a_blocked_name_stops_the_album_before_any_carrier_is_written(run):
    Path("out/b.tif").mkdir(parents=True)
    status, _, err = run(f"{SPLIT} --force", b"note")
    assert (status, "names a folder" in err, contents("out")) == (2, True, {})


def test_capacity_answers_for_a_folder_and_more_writes_nothing(run, rng):
    fits = int(run("capacity -c album")[1])
    status, _, err = run(SPLIT, rng.bytes(fits + 1))
    assert (status, f"holds {fits:,} bytes" in err, Path("out").exists()) == (2, True, False)
    assert run(SPLIT, message := rng.bytes(fits))[0] == 0
    assert run("extract -k my.key --join out")[:2] == (0, message)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("embed -k my.key -c album --split -i secret.bin -o album --force", "also an input"),
        ("embed -k my.key -c photo.jpg --split -i secret.bin -o out", "takes a folder"),
        (f"{SPLIT} --add album/b.tif", "as a cover it would show"),
        ("extract -k my.key --join albun", "No such file"),
        ("embed -k my.key -c album --split -o secret.bin/out", "not a writable folder"),
        (f"{SPLIT} -i plans", "with --add"),
        (f"{SPLIT} -i secret.bin --like Rain", "takes no --like"),
        (f"{SPLIT} -i secret.bin --add plans", "not both"),
        (f"{SPLIT} --add .", "my.key is the key file itself"),
        ("embed -k my.key -c photo.jpg --add album -o album/a.PNG --force", "also an input"),
        ("extract -k my.key album/a.PNG album/b.tif", "with --join"),
        ("extract -k my.key --join", "with --join"),
        ("extract -k my.key album --unpack -o found", "give --join"),
        ("extract -k my.key album/a.PNG --unpack", "give a folder"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(run, line, cause):
    before = contents(".")
    status, _, err = run(line)
    assert (status, cause in err, contents(".") == before) == (2, True, True), err


def test_unpacking_never_replaces_the_key(run):
    Path("theirs").mkdir()
    Path("theirs/my.key").write_text("not a key")
    run("embed -k my.key -c album/a.PNG --add theirs/my.key -o out.png")
    before = Path("my.key").read_bytes()
    assert "also an input" in run("extract -k my.key out.png --unpack -o . --force")[2]
    assert Path("my.key").read_bytes() == before
