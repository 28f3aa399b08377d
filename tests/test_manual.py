"""The quick start and the usage page run as they are printed."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from stegokit.bench.sample import SAMPLE_PHOTO
from stegokit.cli import main

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("language", ["python", "sh"])
@pytest.mark.parametrize("page", ["README.md", "docs/usage.md"])
def test_the_examples_run(page, language, tmp_path, monkeypatch):
    code = "".join(
        re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    )
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE_PHOTO, "photo.jpg")
    Path("photos").mkdir()
    shutil.copy(SAMPLE_PHOTO, "photos")
    Path("secret.bin").write_bytes(b"\0secret")
    if language == "python":
        assert "assert stegokit.extract" in code
        exec(code, {})
    else:
        for command in re.findall(r"^stegokit (.*)", code, re.MULTILINE):
            assert main(shlex.split(command, comments=True)) == 0, command
        assert Path("found.bin").read_bytes() == b"\0secret"
