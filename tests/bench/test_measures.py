import itertools
from unittest.mock import Mock

import numpy as np
import pytest

import stegokit
from stegokit.bench.quality import psnr
from stegokit.bench.quality.text import excess_surprisal
from stegokit.bench.speed.timing import measure
from stegokit.carriers.text.sampler import StuckError


def test_percentiles_and_total_leave_out_the_first_call():
    now, durations = [0], itertools.chain([1000], range(101))

    def call():
        now[0] += next(durations)

    latency = measure(call, 101, clock=lambda: now[0])
    assert (latency.p50, latency.p95, latency.p99, latency.total) == (50, 95, 99, 5050)


def test_psnr_does_not_wrap_around():
    dark = np.zeros((4, 4, 3), np.uint8)
    assert psnr(dark, dark + 1) == psnr(dark + 1, dark) == pytest.approx(48.13, abs=0.01)


def test_surprisal_outlasts_a_writer_that_is_stuck_once_but_not_always(key, monkeypatch, seeded_sender):
    codec, stuck = stegokit.load("text-vae", engine="cpu", threads=1), Mock(side_effect=StuckError)
    monkeypatch.setattr(
        codec, "sampler", Mock(side_effect=[StuckError, *(codec.sampler() for _ in range(4))])
    )
    assert 3 < excess_surprisal(codec, key, b"hi", words=1)["race"] < 7
    monkeypatch.setattr(codec, "sampler", stuck)
    with pytest.raises(StuckError):
        excess_surprisal(codec, key, b"hi", words=1)
