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
NO_ANY = """\
# mypy: disallow-any-expr
stego = stegokit.embed(b"hi", key, cover="photo.jpg")
print(stego.model, stego.format, stego.diagnostics.fill, stego.to_bytes(), stego.image.size)
print(stegokit.find(stego, [key]).model, stegokit.capacity("photo.jpg"), stegokit.extract_text("Hi.", key))
print(photo.embed_batch([b"hi"], key, covers=[stego]), photo.extract_batch([stego], key, return_errors=True))
print(glow.sample(), glow.settings.sides, text.embed(b"hi", key).text, text.sample(), text.settings.min_p)
print(photo.engine.name, photo.spec.formats, photo.bundle.manifest.graphs, stegokit.load(str(1)).name)
"""


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """(file, line, code) of each error, from one run over the programs above and the manual's examples."""
    folder = tmp_path_factory.mktemp("typed")
    (folder / "mistakes.py").write_text(SETUP + "\n".join(MISTAKES))
    (folder / "no_any.py").write_text(SETUP + NO_ANY)
    for page in PAGES:
        examples = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        for number, example in enumerate(examples):
            program = f"import stegokit\nkey: stegokit.Key\n{example}"
            (folder / f"page_{page.stem}_{number}.py").write_text(program, encoding="utf-8")
    # onnxruntime has no types. If stegokit had none, no mistake would be caught.
    flags = ["--strict", "--config-file=", "--disable-error-code=import-untyped", "--follow-imports=silent"]
    output, failure, status = api.run([*flags, "--cache-dir", str(folder / "cache"), str(folder)])
    assert status == 1, output + failure
    return set(re.findall(r"([\w-]+)\.py:(\d+): error: .*\[([\w-]+)\]$", output, re.MULTILINE))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_caught(errors, mistake):
    line = SETUP.count("\n") + 1 + list(MISTAKES).index(mistake)
    assert ("mistakes", str(line), MISTAKES[mistake]) in errors


def test_the_manuals_examples_are_accepted(errors):
    assert [error for error in errors if error[0].startswith("page_")] == []


def test_the_interface_gives_no_any(errors):
    assert [error for error in errors if error[0] == "no_any"] == []
