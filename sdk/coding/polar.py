"""Syndrome coding with polar codes (Arikan, 2009): making bits spell a message by the cheapest flips.

A block's syndrome is part of its polar transform, so a reader needs no costs. Blocks lie along the last
axis of every array, and their length is a power of two.
"""

from functools import cache
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Bits, Floats


def syndromes(bits: Bits, count: int) -> Bits:
    """The `count` bits that each block spells."""
    return _transform(bits)[_rows(len(bits), count)]


def cheapest_flips(costs: Floats, change: Bits) -> Bits:
    """Flips whose own syndromes are `change`, at close to the least total cost."""
    rows = _rows(len(costs), len(change))
    wanted = np.zeros(costs.shape, np.uint8)
    wanted[rows] = change
    fixed_before = np.searchsorted(rows, np.arange(len(costs) + 1)).tolist()

    def search(odds: Floats, start: int) -> Bits:
        """Successive cancellation. Negative odds favour a flip."""
        size = len(odds)
        fixed = fixed_before[start + size] - fixed_before[start]
        if fixed == size:
            return _transform(wanted[start : start + size])
        if fixed > 1:
            first, second = odds[: size // 2], odds[size // 2 :]
            either = search(np.copysign(np.minimum(np.abs(first), np.abs(second)), first * second), start)
            later = search(second + first * (1 - 2 * either.view(np.int8)), start + size // 2)
            return np.concatenate([either ^ later, later])
        flips = (odds < 0).view(np.uint8)
        if fixed:  # always the first row, which is the parity of them all
            wrong = np.bitwise_xor.reduce(flips) ^ wanted[start]
            flips[np.abs(odds).argmin(axis=0), np.arange(odds.shape[1])] ^= wrong
        return flips

    return search(costs, 0)


def _transform(bits: Bits) -> Bits:
    """Row *i* becomes the parity of the rows whose index has all of *i*'s ones. It is its own inverse."""
    result = bits.copy()
    for level in range(len(bits).bit_length() - 1):
        halves = result.reshape(2**level, 2, -1)
        halves[:, 0] ^= halves[:, 1]
    return result


def _rows(length: int, count: int) -> NDArray[np.intp]:
    return np.sort(_easiest_to_set(length)[:count])


@cache
def _easiest_to_set(length: int) -> NDArray[np.intp]:
    """By polarisation weight (He and others, 2017), in integers: bit *j* of an index counts 2^(16 + j/4)."""
    places = np.arange(length.bit_length())
    weights = [isqrt(isqrt(2 ** (64 + place))) for place in places.tolist()]
    return np.argsort((np.arange(length)[:, None] >> places & 1) @ weights, kind="stable")
