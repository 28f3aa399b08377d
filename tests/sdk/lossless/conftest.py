import pytest


@pytest.fixture(autouse=True)
def _repeatable(seeded_nonces):
    pass
