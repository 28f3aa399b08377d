"""Syndrome coding with polar codes (Arikan, 2009): making bits spell a message by the cheapest flips.

A block's syndrome is part of its polar transform, so a reader needs no costs. Blocks lie along the last
axis of every array, and their length is a power of two.
"""

from functools import cache
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Bits, Floats

Rows = NDArray[np.intp]

MAX_LOG_ODDS = 40  # as good as certain, and the product of two such odds still fits a float32
_LEAST_ODDS, _MOST_ODDS = np.exp(np.array([-MAX_LOG_ODDS, MAX_LOG_ODDS], np.float32))


def syndromes(bits: Bits, count: int) -> Bits:
    """The `count` bits that each block spells."""
    return syndromes_at(bits, easiest_rows(len(bits), count))


def syndromes_at(bits: Bits, rows: Rows) -> Bits:
    """The bits that each block spells in these rows of its transform."""
    return _transform(bits)[rows]


def likeliest_flips(odds: Floats, rows: Rows, change: Bits) -> Bits:
    """Flips whose own `syndromes_at` are `change`. `odds` is each bit's P(flip) / P(stay).

    It wastes least if the entropy of the odds is near the length of `change`.
    """
    wanted = np.zeros(odds.shape, np.uint8)
    wanted[rows] = change
    fixed_before = np.searchsorted(rows, np.arange(len(odds) + 1)).tolist()
    return _cancel_successively(odds.clip(_LEAST_ODDS, _MOST_ODDS), 0, wanted, fixed_before)


def easiest_rows(length: int, count: int) -> Rows:
    """The rows of the transform that are a block's syndrome. Stored carriers depend on this choice."""
    return np.sort(_easiest_to_set(length)[:count])


def _odds_of_second(first: Floats, second: Floats, either: Bits) -> Floats:
    odds: Floats = second * first
    np.divide(second, first, out=odds, where=either.view(bool))
    return odds.clip(_LEAST_ODDS, _MOST_ODDS, out=odds)


def _cancel_successively(odds: Floats, start: int, wanted: Bits, fixed_before: list[int]) -> Bits:
    """Decide the rows from `start` on. `fixed_before` counts the syndrome's rows above each row."""
    size = len(odds)
    fixed = fixed_before[start + size] - fixed_before[start]
    if fixed == size:
        return _transform(wanted[start : start + size])
    if fixed > fixed_before[start + 1] - fixed_before[start]:
        first, second = odds[: size // 2], odds[size // 2 :]
        of_either = (first + second) / (first * second + np.float32(1))  # that just one of the two flips
        either = _cancel_successively(of_either, start, wanted, fixed_before)
        of_second = _odds_of_second(first, second, either)
        later = _cancel_successively(of_second, start + size // 2, wanted, fixed_before)
        return np.concatenate([either ^ later, later])
    flips = (odds > 1).view(np.uint8)
    if fixed:  # the first row, which is the parity of them all
        wrong = np.bitwise_xor.reduce(flips) ^ wanted[start]
        flips[np.maximum(odds, 1 / odds).argmin(axis=0), np.arange(odds.shape[1])] ^= wrong
    return flips


def _transform(bits: Bits) -> Bits:
    """Row *i* becomes the parity of the rows whose index has all of *i*'s ones. It is its own inverse."""
    result = bits.copy()
    for level in range(len(bits).bit_length() - 1):
        halves = result.reshape(2**level, 2, -1)
        halves[:, 0] ^= halves[:, 1]
    return result


@cache
def _easiest_to_set(length: int) -> Rows:
    """By polarisation weight (He and others, 2017), in integers: bit *j* of an index counts 2^(16 + j/4)."""
    places = np.arange(length.bit_length())
    weights = [isqrt(isqrt(2 ** (64 + place))) for place in places.tolist()]
    return np.argsort((np.arange(length)[:, None] >> places & 1) @ weights, kind="stable")
