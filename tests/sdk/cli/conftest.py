import io
import shutil
import sys
from pathlib import Path

import pytest

from stegokit.bench.sample import SAMPLE_PHOTO
from stegokit.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary, key, rng):
    """Runs the command in a folder with my.key, photo.jpg and secret.bin."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STEGOKIT_PASSPHRASE", raising=False)
    key.save("my.key")
    shutil.copy(SAMPLE_PHOTO, "photo.jpg")
    Path("secret.bin").write_bytes(b"\0\r\n\x1b" + rng.bytes(60))

    def run(line, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(line.split())
        out, err = capsysbinary.readouterr()
        return status, out, err.decode()

    return run
