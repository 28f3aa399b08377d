"""What a user's `mypy --strict` sees of stegokit."""

import re
from pathlib import Path

import pytest
from mypy import api

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SETUP = """\
import stegokit
key = stegokit.Key.generate()
photo, glow, text = stegokit.load("clpstnet"), stegokit.load("glow-terrain"), stegokit.load("text-vae")
"""
MISTAKES = {
    'photo.embed(b"hi", key, covr="photo.jpg")': "call-arg",
    'photo.embed(b"hi", key, cover="photo.jpg").sav("out.png")': "attr-defined",
    'photo.embed(b"hi", "my.key", cover="photo.jpg")': "arg-type",
    'photo.embed("hi", key, cover="photo.jpg")': "arg-type",
    'photo.embed(b"hi", key, cover="photo.jpg", size=(64, 64))': "call-arg",
    'glow.embed(b"hi", key).text': "attr-defined",
    'text.embed(b"hi", key).pixels': "attr-defined",
    'text.embed(b"hi", key, prompt="Dear")': "call-arg",
    'stegokit.embed(b"hi", key, covr="photo.jpg")': "call-overload",
    'stegokit.extract("out.png", "my.key")': "arg-type",
    'stegokit.load("my-model", stegokit.GlowCodec).embed(b"hi", key, cover="photo.jpg")': "call-arg",
    'stegokit.load("my-model", stegokit.CoverCodec).embed(b"hi", key)': "call-arg",
    'photo.extract_batch(["out.png"], key, return_errors=True)[0].decode()': "union-attr",
}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """(file, line, code) of each error, from one run over the mistakes and the manual's examples."""
    folder = tmp_path_factory.mktemp("typed")
    (folder / "mistakes.py").write_text(SETUP + "\n".join(MISTAKES))
    for page in PAGES:
        examples = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        (folder / f"page_{page.stem}.py").write_text("\n".join(examples), encoding="utf-8")
    output, failure, status = api.run(
        ["--strict", "--config-file=", "--cache-dir", str(folder / "cache"), str(folder)]
    )
    assert status == 1, output + failure
    return set(re.findall(r"(\w+)\.py:(\d+): error: .*\[([\w-]+)\]$", output, re.MULTILINE))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_caught(errors, mistake):
    line = SETUP.count("\n") + 1 + list(MISTAKES).index(mistake)
    assert ("mistakes", str(line), MISTAKES[mistake]) in errors


def test_the_manuals_examples_are_accepted(errors):
    assert [error for error in errors if error[0] != "mistakes"] == []
