import pytest

import stegokit


@pytest.fixture(autouse=True)
def _seeded(seeded_sender):
    """Every text test is seeded."""


@pytest.fixture(scope="session")
def writer():
    with stegokit.load("text-vae", engine="cpu", threads=1) as codec:
        yield codec
