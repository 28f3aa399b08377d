import os
import secrets

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import stegokit
from stegokit.bench.sample import SAMPLE_PHOTO

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.register_profile("fuzz", deadline=None, database=None, max_examples=5000)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def seeded_nonces(monkeypatch):
    monkeypatch.setattr(secrets, "token_bytes", np.random.default_rng(1).bytes)


@pytest.fixture
def seeded_sender(monkeypatch):
    """A sender seeds itself from the system. Here each gets the next of a fixed series."""
    seeds, fresh = np.random.SeedSequence(0), np.random.default_rng
    monkeypatch.setattr(
        np.random, "default_rng", lambda seed=None: fresh(seeds.spawn(1)[0] if seed is None else seed)
    )


@pytest.fixture(scope="session")
def key():
    return stegokit.Key(bytes(range(32)))


@pytest.fixture(scope="session")
def other_key():
    return stegokit.Key(bytes(range(1, 33)))


@pytest.fixture(scope="session")
def photo():
    """600x400, read-only."""
    return np.asarray(Image.open(SAMPLE_PHOTO))


@pytest.fixture(scope="session")
def photo_folder(tmp_path_factory, photo):
    """Eight 256x256 training pictures."""
    folder = tmp_path_factory.mktemp("photos")
    for number in range(8):
        top, left = 20 * number, 48 * number
        Image.fromarray(photo[top : top + 256, left : left + 256]).save(folder / f"{number}.png")
    return folder


@pytest.fixture(scope="session")
def clpstnet():
    return stegokit.load("clpstnet", engine="cpu", threads=1)
