import numpy as np
import pytest
from scipy.stats import norm

from stegokit.carriers.glow import layout, normal
from stegokit.carriers.glow.cells import Slots, to_latents
from stegokit.crypto.keystream import Keystream


def random_words(rng, count):
    return rng.integers(2**32, size=count, dtype=np.uint32)


def test_tables_match_scipy(rng):
    words = np.concatenate([random_words(rng, 10_000), np.uint32([0, 1, 2**31 - 1, 2**31, 2**32 - 1])])
    assert normal.quantile(words) == pytest.approx(norm.ppf((words + 0.5) / 2**32), abs=3e-6)
    latents = np.linspace(-40, 40, 10_001, dtype=np.float32)
    assert normal.cdf(latents) == pytest.approx(norm.cdf(latents), abs=1e-6)


@pytest.mark.parametrize("depth", [1, 3, 6])
def test_a_segment_picks_its_gray_coded_cell(rng, depth):
    cells = np.arange(2**depth).repeat(50)
    gray, words = cells ^ cells >> 1, random_words(rng, len(cells))
    slots = Slots(np.arange(len(cells)), np.full(len(cells), depth, np.uint8), (len(cells),) * depth)
    bits = np.concatenate([gray >> shift & 1 for shift in reversed(range(depth))]).astype(np.uint8)
    slots.write(words, bits)
    assert np.array_equal(slots.bits(words), bits)
    places = norm.cdf(to_latents(words)) * 2**depth
    assert np.array_equal(places.astype(int), cells)
    assert np.std(places % 1) == pytest.approx(12**-0.5, rel=0.15)


@pytest.mark.parametrize("plane", range(5))
def test_llrs_are_the_log_odds_within_the_interval(rng, plane):
    words = random_words(rng, 400_000)
    latents, ones = to_latents(words), words >> (31 - plane) & 1
    for lower, upper in ((-0.3, 0.5), (0.6, 0.75), (-30, -1.0), (-30, 30)):
        llrs = Slots.of_plane(np.arange(1), plane).read(np.float32([lower]), np.float32([upper]))
        share = ones[(lower < latents) & (latents < upper)].mean()
        assert 1 / (1 + np.exp(llrs[0])) == pytest.approx(share, abs=0.015)


def test_an_interval_beyond_the_tables_says_nothing():
    assert Slots.of_plane(np.arange(1), 3).read(np.float32([20]), np.float32([21])).tolist() == [0]


def test_header_and_body_fill_each_slot_once(rng, key):
    depths, stream = rng.integers(6, size=(3, 64, 160), dtype=np.uint8), Keystream(key, "test")
    header = layout.header_positions(depths, stream)
    body = layout.body_slots(depths, header, stream, int(depths.sum()) - layout.HEADER_SLOTS)
    words = np.zeros(depths.size, np.uint32)
    for slots in (layout.header_slots(header, depths.shape), body):
        assert not slots.bits(words).any()
        slots.write(words, np.ones(sum(slots.counts), np.uint8))
    assert np.array_equal(words, 2**32 - 2 ** (32 - depths.ravel().astype(np.int64)))


def test_a_short_body_takes_only_signs_of_the_deepest_latents(rng, key):
    depths, stream = rng.integers(6, size=(3, 64, 64), dtype=np.uint8), Keystream(key, "test")
    body = layout.body_slots(depths, layout.header_positions(depths, stream), stream, 500)
    words = np.zeros(depths.size, np.uint32)
    body.write(words, np.ones(500, np.uint8))
    assert np.count_nonzero(words) == np.count_nonzero(words == 2**31) == 500
    assert (depths.ravel()[words > 0] == 5).all()
