import pytest

import stegokit


@pytest.fixture(autouse=True)
def _repeatable(seeded_nonces):
    pass


@pytest.fixture(scope="module")
def robust():
    return stegokit.load("clpstnet-robust", engine="cpu", threads=1)
