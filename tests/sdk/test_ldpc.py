import hashlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stegokit.coding import ldpc


def through_noise(bits, snr_db, rng):
    deviation = 10 ** (-snr_db / 20)
    return (2 * (1 - 2.0 * bits + deviation * rng.standard_normal(len(bits))) / deviation**2).astype(
        np.float32
    )


# Hashes of what Sionna 2.2's LDPC5GEncoder gives for the same data.
@pytest.mark.parametrize(
    ("size", "length", "digest"),
    [
        (16, 512, "75c421bd54fc9fd9"),
        (40, 400, "62817a7226e1e5b0"),
        (75, 1500, "035f2a3169173cb8"),
        (100, 880, "dbf9031e77f3660a"),
        (300, 12000, "0005e70849602392"),
        (478, 8704, "d9b98a6d43b29865"),
        (600, 9000, "354711f81c0b8aba"),
        (1000, 23000, "a78d4370fa95685c"),
        (1056, 9216, "4d13add55b00edcf"),
    ],
)
def test_codewords_match_an_independent_encoder(size, length, digest):
    bits = ldpc.encode(hashlib.shake_128(b"stegokit").digest(size), length)
    assert hashlib.sha256(bits.tobytes()).hexdigest().startswith(digest)


@given(st.integers(16, 5000), st.floats(0.1, ldpc.MAX_RATE))
def test_any_size_and_rate_survives_a_wrong_bit(size, rate):
    rng = np.random.default_rng(size)
    data = rng.bytes(size)
    llrs = 6 - 12 * ldpc.encode(data, math.ceil(8 * size / rate)).astype(np.float32)
    assert ldpc.decode(llrs, size) == data
    llrs[rng.integers(len(llrs))] *= -0.25
    assert ldpc.decode(llrs, size) == data


# About 1.5 dB from the Shannon limit, where hard decisions would fail.
@pytest.mark.parametrize(("rate", "snr_db"), [(0.2, -3.2), (1 / 3, -0.8), (0.5, 1.7), (ldpc.MAX_RATE, 7.6)])
@pytest.mark.slow
def test_soft_decoding_works_close_to_the_limit(rate, snr_db, rng):
    data = rng.bytes(3000)
    bits = ldpc.encode(data, math.ceil(24000 / rate))
    llrs = through_noise(bits, snr_db, rng)
    assert ldpc.decode(llrs, len(data)) == data
    assert ldpc.decode(np.sign(llrs) * np.abs(llrs).mean(), len(data)) is None


def test_hundreds_of_blocks_with_damage_in_some(rng):
    data = rng.bytes(300_000)
    llrs = (8 - 16 * ldpc.encode(data, 2_700_000).astype(np.int8)).astype(np.int8)
    llrs[rng.integers(len(llrs), size=50)] *= -1
    assert ldpc.decode(llrs, len(data)) == data


def test_erasures_and_values_that_are_not_numbers_are_filled_in(rng):
    data = rng.bytes(500)
    llrs = 8 - 16 * ldpc.encode(data, 8000).astype(np.float32)
    llrs[rng.choice(8000, 2400, replace=False)] = np.tile([0, np.nan], 1200)
    assert ldpc.decode(llrs, 500) == data


def test_evidence_tells_a_noisy_codeword_from_random_bits(rng):
    def evidence(words):
        return ldpc.codeword_evidence(np.tanh(np.stack([through_noise(w, 3, rng) for w in words], 1) / 2), 16)

    assert np.median(evidence(ldpc.encode(rng.bytes(16), 512) for _ in range(50))) > 30
    assert evidence(rng.integers(2, size=(500, 512))).max() < 7
