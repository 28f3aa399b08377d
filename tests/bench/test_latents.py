import numpy as np
import pytest

import stegokit
from stegokit.bench.quality.latents import RepeatedNonceKey, against_normal, against_samples, send_zeros

LEVEL = 1e-3


def failed(p_values):
    return {name for name, p in p_values.items() if p < LEVEL}


@pytest.fixture
def draws(rng):
    return rng.standard_normal((300, 1500), np.float32)


def test_true_draws_pass(draws, rng):
    assert not failed(against_normal(draws))
    assert not failed(against_samples(draws, rng.standard_normal(draws.shape, np.float32)))


@pytest.mark.parametrize("check", ["overall", "each position", "pairs of positions"])
def test_each_check_catches_its_own_fault(draws, rng, check):
    if check == "overall":
        draws *= 1.04
    elif check == "each position":
        draws[:, 7] = np.abs(draws[:, 7])
    else:
        draws[:, 1400] = np.copysign(draws[:, 1400], draws[:, 7])
    assert failed(against_normal(draws)) == {check}
    assert failed(against_samples(draws, rng.standard_normal(draws.shape, np.float32))) == {check}


@pytest.mark.slow
def test_glow_passes_under_one_key_and_a_reused_keystream_does_not(key, seeded_nonces):
    codec, size = stegokit.load("glow-terrain", engine="cpu", threads=1), (64, 64)
    sent, files = send_zeros(codec, key, size, 60)
    assert not failed(against_normal(sent))
    ordinary = [codec.sample(size=size).to_bytes() for _ in files]
    recovered = (np.stack([codec.latents(file).ravel() for file in each]) for each in (files, ordinary))
    assert not failed(against_samples(*recovered))
    reused, _ = send_zeros(codec, RepeatedNonceKey(bytes(32)), size, 30)
    assert "each position" in failed(against_normal(reused))
