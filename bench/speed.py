"""Latency and encoded bits per second of any codec, with carriers in memory."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stegokit.bench.exchange import full_load
from stegokit.bench.latency import Latency, measure
from stegokit.errors import ModelError
from stegokit.images import Pixels
from stegokit.keys import Key


@dataclass(frozen=True)
class Speed:
    message_bytes: int
    embed: Latency  # with its self-check
    extract: Latency

    def bits_per_second(self, latency: Latency) -> float:
        return 8 * self.message_bytes * latency.calls / latency.total


def measure_speed(
    codec: Any,
    cover: Pixels,
    message_bytes: int | None,
    calls: int,
    clock: Callable[[], float] = time.perf_counter,
) -> Speed:
    """Time random bytes, as many as fit by default. A generated picture gets the size of `cover`."""
    where, most = full_load(codec, cover, (cover.shape[1], cover.shape[0]))
    message, key = (
        np.random.default_rng(0).bytes(most if message_bytes is None else message_bytes),
        Key.generate(),
    )
    stego = codec.embed(message, key, **where)
    carrier = stego.pixels if where else stego.text
    if codec.extract(carrier, key) != message:
        raise ModelError(f"{codec.name} did not return the message that was being timed.")
    return Speed(
        len(message),
        measure(lambda: codec.embed(message, key, **where), calls, clock),
        measure(lambda: codec.extract(carrier, key), calls, clock),
    )
