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
_USEFUL_PLANE = 0.2  # bits of mutual information; a noisier plane costs the code what it adds
_DEVIATIONS = 3.3  # standard deviations below the mean picture's information: 0.05% of pictures, if normal
_PAST_FLATTEST = 0.4  # standard deviations below the flattest picture drawn, in case the tail is heavier
_HARDEST = 4  # the flattest pictures, on which the LDPC decoder's gap to capacity is measured
_MIN_PICTURES = 8
_SAFETY = 0.006  # taken off the rate, for the self-check's erasures and the decoder's variance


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
    """Ordinary samples stand in for carriers, since an encrypted frame looks like random words."""
    for number in count():
        words = random_words((side, side), Key(_KEY.derive(f"calibration {side} {number}")))
        yield words, flow.bounds(flow.generate(to_latents(words)))


def _signed_llrs(slots: Slots, words: Words, bounds: tuple[Floats, Floats]) -> Llrs:
    """LLRs, with signs flipped so that a positive one is right."""
    llrs: Llrs = slots.read(*bounds) * (1 - 2 * slots.bits(words).view(np.int8))
    return llrs


def _information(llrs: Llrs) -> Floats:
    """Each LLR's contribution to the mutual information with the sent bit, in bits."""
    information: Floats = 1 - np.log2(1 + np.exp(-llrs))
    return information


def _depths(flow: Flow, side: int, pictures: int) -> NDArray[np.intp]:
    every, stride = np.arange(3 * side * side), flow.stride
    total = np.zeros((MAX_DEPTH, len(every)))
    for _, (words, bounds) in zip(range(pictures), _draws(flow, side), strict=False):
        for plane in range(MAX_DEPTH):
            total[plane] += _information(_signed_llrs(Slots.of_plane(every, plane), words, bounds))
    by_position = total.reshape(MAX_DEPTH, 3, side // stride, stride, side // stride, stride).mean((2, 4))
    depths: NDArray[np.intp] = np.count_nonzero(by_position / pictures >= _USEFUL_PLANE, axis=0)
    return depths


def _rate(flow: Flow, settings: GlowSettings, side: int, pictures: int) -> int:
    """A rate in thousandths: a rare, flat picture's information, less the decoder's gap to capacity."""
    depths, stream = settings.depths_at((side, side)), Keystream(_KEY, "places")
    slots = layout.body_slots(
        depths, layout.header_positions(depths, stream), stream, depths.size * MAX_DEPTH
    )
    scores, hardest = [], list[tuple[float, Llrs]]()
    for _, (words, bounds) in zip(range(pictures), _draws(flow, side), strict=False):
        llrs = _signed_llrs(slots, words, bounds)
        scores.append(float(_information(llrs).mean()))
        hardest = sorted([*hardest, (scores[-1], llrs)], key=lambda each: each[0])[:_HARDEST]
    spread = np.std(scores)
    rare = min(min(scores) - _PAST_FLATTEST * spread, np.mean(scores) - _DEVIATIONS * spread)
    gap = max(score - _best_rate(llrs) for score, llrs in hardest)
    return math.floor(1000 * min(max(rare - gap - _SAFETY, ldpc.MIN_RATE), ldpc.MAX_RATE))


def _best_rate(llrs: Llrs) -> float:
    """The highest code rate that decodes under this noise, by bisection."""
    works, fails = ldpc.MIN_RATE, ldpc.MAX_RATE
    for _ in range(8):
        rate = (works + fails) / 2
        data = Keystream(_KEY, "data").octets(int(len(llrs) * rate / 8)).tobytes()
        signs = 1 - 2 * ldpc.encode(data, len(llrs)).view(np.int8)
        works, fails = (rate, fails) if ldpc.decode(llrs * signs, len(data)) == data else (works, rate)
    return works
