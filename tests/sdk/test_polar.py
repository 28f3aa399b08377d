import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stegokit.coding import polar


@given(st.integers(0, 10), st.floats(0, 1), st.integers(1, 5))
def test_the_flips_change_the_syndromes_as_asked(order, share, blocks):
    rng, count = np.random.default_rng(order), round(share * 2**order)
    bits, wanted = (rng.integers(2, size=(rows, blocks), dtype=np.uint8) for rows in (2**order, count))
    flips = polar.likeliest_flips(
        rng.random(bits.shape, np.float32),
        polar.easiest_rows(len(bits), count),
        polar.syndromes(bits, count) ^ wanted,
    )
    assert np.array_equal(polar.syndromes(bits ^ flips, count), wanted)


def test_the_cost_is_near_the_bound(rng):
    costs = np.exp(rng.normal(size=(4096, 8))).astype(np.float32)
    chances = 1 / (1 + np.exp(np.minimum(4 * costs.astype(float), 30)))
    entropy = -(chances * np.log2(chances) + (1 - chances) * np.log2(1 - chances)).mean()
    rows = polar.easiest_rows(4096, round(4096 * entropy))
    flips = polar.likeliest_flips(
        np.exp(-4 * costs), rows, rng.integers(2, size=(len(rows), 8), dtype=np.uint8)
    )
    assert 1 < (flips * costs).sum() / (chances * costs).sum() < 1.3
