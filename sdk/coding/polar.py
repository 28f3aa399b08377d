"""Syndrome coding with polar codes (Arikan, 2009): making bits spell a message by the cheapest flips.

A block's syndrome is part of its polar transform, so a reader needs no costs. Blocks lie along the last
axis of every array, and their length is a power of two.
"""

from collections.abc import Callable
from functools import cache
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Bits, Floats

Rows = NDArray[np.intp]

MAX_LOG_ODDS = 40  # as good as certain, and the product of two such odds still fits a float32
_LEAST_ODDS, _MOST_ODDS = np.exp(np.array([-MAX_LOG_ODDS, MAX_LOG_ODDS], np.float32))


def syndromes(bits: Bits, count: int) -> Bits:
    """The `count` bits that each block spells."""
    return syndromes_at(bits, easiest_rows(len(bits), count))


def cheapest_flips(costs: Floats, change: Bits) -> Bits:
    """Flips whose own `syndromes` are `change`, at close to the least total cost."""
    return _cancel_successively(costs, easiest_rows(len(costs), len(change)), change, _MIN_SUM)


def syndromes_at(bits: Bits, rows: Rows) -> Bits:
    """The bits that each block spells in these rows of its transform."""
    return _transform(bits)[rows]


def likeliest_flips(odds: Floats, rows: Rows, change: Bits) -> Bits:
    """Flips whose own `syndromes_at` are `change`. `odds` is each bit's P(flip) / P(stay).

    This wastes less than `cheapest_flips`, if the entropy of the odds is near the length of `change`.
    """
    return _cancel_successively(odds.clip(_LEAST_ODDS, _MOST_ODDS), rows, change, _EXACT)


def easiest_rows(length: int, count: int) -> Rows:
    """The rows of the transform that are a block's syndrome. Stored carriers depend on this choice."""
    return np.sort(_easiest_to_set(length)[:count])


class _Beliefs(NamedTuple):
    """A way to state how much each bit wants to flip, and the arithmetic on it."""

    of_either: Callable[[Floats, Floats], Floats]  # that just one of two bits flips
    of_second: Callable[[Floats, Floats, Bits], Floats]  # once that is settled
    flips: Callable[[Floats], NDArray[np.bool_]]
    certainty: Callable[[Floats], Floats]


def _odds_of_second(first: Floats, second: Floats, either: Bits) -> Floats:
    odds: Floats = second * first
    np.divide(second, first, out=odds, where=either.view(bool))
    return odds.clip(_LEAST_ODDS, _MOST_ODDS, out=odds)


_MIN_SUM = _Beliefs(  # costs, of any scale
    lambda first, second: np.copysign(np.minimum(np.abs(first), np.abs(second)), first * second),
    lambda first, second, either: second + first * (1 - 2 * either.view(np.int8)),
    lambda costs: costs < 0,
    np.abs,
)
_EXACT = _Beliefs(
    lambda first, second: (first + second) / (first * second + np.float32(1)),
    _odds_of_second,
    lambda odds: odds > 1,
    lambda odds: np.maximum(odds, 1 / odds),
)


def _cancel_successively(beliefs: Floats, rows: Rows, change: Bits, rule: _Beliefs) -> Bits:
    wanted = np.zeros(beliefs.shape, np.uint8)
    wanted[rows] = change
    fixed_before = np.searchsorted(rows, np.arange(len(beliefs) + 1)).tolist()
    return _search(beliefs, 0, wanted, fixed_before, rule)


def _search(beliefs: Floats, start: int, wanted: Bits, fixed_before: list[int], rule: _Beliefs) -> Bits:
    """Decide the rows from `start` on. Not a closure, whose cycle would keep `wanted` until a collection."""
    size = len(beliefs)
    fixed = fixed_before[start + size] - fixed_before[start]
    if fixed == size:
        return _transform(wanted[start : start + size])
    if fixed > fixed_before[start + 1] - fixed_before[start]:
        first, second = beliefs[: size // 2], beliefs[size // 2 :]
        either = _search(rule.of_either(first, second), start, wanted, fixed_before, rule)
        later = _search(rule.of_second(first, second, either), start + size // 2, wanted, fixed_before, rule)
        return np.concatenate([either ^ later, later])
    flips = rule.flips(beliefs).view(np.uint8)
    if fixed:  # the first row, which is the parity of them all
        wrong = np.bitwise_xor.reduce(flips) ^ wanted[start]
        flips[rule.certainty(beliefs).argmin(axis=0), np.arange(beliefs.shape[1])] ^= wrong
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
