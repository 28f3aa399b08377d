"""Choosing how many bits each latent holds, and the code rate, from what the SDK's receiver reads."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.carriers.glow import layout
from stegokit.carriers.glow.cells import Slots, to_latents
from stegokit.carriers.glow.codec import random_words
from stegokit.carriers.glow.flow import Flow
from stegokit.carriers.glow.normal import Words
from stegokit.carriers.glow.settings import MAX_DEPTH, GlowSettings, possible_sides
from stegokit.coding import ldpc
from stegokit.coding.ldpc import Llrs
from stegokit.crypto.keys import Key
from stegokit.crypto.keystream import Keystream
from stegokit.errors import ModelError

_KEY = Key(bytes(32))  # so that an export can be repeated
_USEFUL_PLANE = 0.2  # bits: a plane that keeps less costs the code about as much as it brings
_DEVIATIONS = 3.3  # below the mean picture's information: 0.05% of pictures, were they normal
_PAST_FLATTEST = 0.4  # deviations, for a model whose flat pictures have a longer tail than that
_HARDEST = 4  # pictures that the decoder is tried on
_MIN_PICTURES = 8
_SAFETY = 0.006  # of rate, for the sender's margin and the decoder's luck


def calibrate(flow: Flow, side_step: int, pictures: int) -> GlowSettings:
    """`pictures` are drawn at each of the two smaller sizes, and an eighth as many at the largest."""
    least = possible_sides(side_step)[0]
    depths = _depths(flow, 2 * least, max(_MIN_PICTURES, pictures // 16))
    try:
        settings = GlowSettings(side_step=side_step, depths=depths.tolist(), rates={least: 200})
    except ValueError as error:
        raise ModelError(
            "This model's pictures are too flat to hold a message: train on busier ones."
        ) from error
    counts = {least: pictures, 2 * least: pictures, 4 * least: pictures // 8}
    rates = {side: _rate(flow, settings, side, max(_MIN_PICTURES, number)) for side, number in counts.items()}
    return settings.model_copy(update={"rates": rates})


def _draws(flow: Flow, side: int) -> Iterator[tuple[Words, tuple[Floats, Floats]]]:
    """Ordinary pictures stand for carriers: random words are what a whitened frame looks like."""
    for number in count():
        words = random_words((side, side), Key(_KEY.derive(f"calibration {side} {number}")))
        yield words, flow.bounds(flow.generate(to_latents(words)))


def _evidence(slots: Slots, words: Words, bounds: tuple[Floats, Floats]) -> Llrs:
    """Soft bits, positive where they are right."""
    evidence: Llrs = slots.read(*bounds) * (1 - 2 * slots.bits(words).view(np.int8))
    return evidence


def _information(evidence: Llrs) -> Floats:
    """What each soft bit tells of the true one, in bits."""
    information: Floats = 1 - np.log2(1 + np.exp(-evidence))
    return information


def _depths(flow: Flow, side: int, pictures: int) -> NDArray[np.intp]:
    every, stride = np.arange(3 * side * side), flow.stride
    total = np.zeros((MAX_DEPTH, len(every)))
    for _, (words, bounds) in zip(range(pictures), _draws(flow, side), strict=False):
        for plane in range(MAX_DEPTH):
            total[plane] += _information(_evidence(Slots.of_plane(every, plane), words, bounds))
    by_place = total.reshape(MAX_DEPTH, 3, side // stride, stride, side // stride, stride).mean((2, 4))
    depths: NDArray[np.intp] = np.count_nonzero(by_place / pictures >= _USEFUL_PLANE, axis=0)
    return depths


def _rate(flow: Flow, settings: GlowSettings, side: int, pictures: int) -> int:
    """The information in a rare, flat picture, less what the decoder needs beyond it. In thousandths."""
    depths, stream = settings.depths_at((side, side)), Keystream(_KEY, "places")
    slots = layout.body_slots(depths, layout.header_places(depths, stream), stream, depths.size * MAX_DEPTH)
    scores, hardest = [], list[tuple[float, Llrs]]()
    for _, (words, bounds) in zip(range(pictures), _draws(flow, side), strict=False):
        evidence = _evidence(slots, words, bounds)
        scores.append(float(_information(evidence).mean()))
        hardest = sorted([*hardest, (scores[-1], evidence)], key=lambda each: each[0])[:_HARDEST]
    spread = np.std(scores)
    rare = min(min(scores) - _PAST_FLATTEST * spread, np.mean(scores) - _DEVIATIONS * spread)
    gap = max(score - _best_rate(evidence) for score, evidence in hardest)
    return math.floor(1000 * min(max(rare - gap - _SAFETY, ldpc.MIN_RATE), ldpc.MAX_RATE))


def _best_rate(evidence: Llrs) -> float:
    works, fails = ldpc.MIN_RATE, ldpc.MAX_RATE
    for _ in range(8):
        rate = (works + fails) / 2
        data = Keystream(_KEY, "data").octets(int(len(evidence) * rate / 8)).tobytes()
        signs = 1 - 2 * ldpc.encode(data, len(evidence)).view(np.int8)
        works, fails = (rate, fails) if ldpc.decode(evidence * signs, len(data)) == data else (works, rate)
    return works
