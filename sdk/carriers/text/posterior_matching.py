"""Posterior matching in exact integers. The message is a point on a circle, and each unit moves it.

A text is cut into segments of a fixed number of units, each with its own point, so time grows linearly.
"""

from bisect import bisect_right
from collections.abc import Sequence
from math import log2

from cryptography.hazmat.primitives.ciphers import algorithms

from stegokit.carriers.text.cdf_tables import BIN_BITS, POSITION_BITS, CdfTable, Register
from stegokit.crypto.keys import Key

POINT_BITS = 2048
SEGMENT_UNITS = 512
SEGMENT_BITS = 1984  # frame bits in a point; the rest hold the count and absorb rounding errors
MAX_OPENING = SEGMENT_UNITS - 96  # units before the frame: the first segment must hold the whole header
COUNT_BITS = 11  # a later segment starts with the count of frame bits that the previous one delivered
POSITION_SHIFT = POINT_BITS - POSITION_BITS
_BIN_SHIFT = POINT_BITS - BIN_BITS
_SLOPE_BITS = POSITION_BITS - BIN_BITS
_POINT_MASK = (1 << POINT_BITS) - 1


def chain_cipher(key: Key, register: Register) -> algorithms.AES:
    """A unit's state is the CBC encryption of the units up to it. Its first 32 bits are its position."""
    return algorithms.AES(key.derive("text race", register.encode()))


def to_point(bits: str) -> int:
    """The middle of the arc whose points all start with `bits`."""
    return int(bits + "1", 2) << POINT_BITS - len(bits) - 1


def leading_bits(point: int, count: int = POINT_BITS) -> str:
    return f"{point >> POINT_BITS - count:0{count}b}"


def step_forward(point: int, position: int, cdf: CdfTable) -> tuple[int, float]:
    """Map the distance through its CDF. Return the new point, and the bits gained: log2 of the slope."""
    distance = (point - (position << POSITION_SHIFT)) & _POINT_MASK
    index = bisect_right(cdf.edges, distance >> POSITION_SHIFT) - 1
    inside, width = distance - (cdf.edges[index] << POSITION_SHIFT), cdf.widths[index]
    return (index << _BIN_SHIFT) + (inside << _SLOPE_BITS) // width, _SLOPE_BITS - log2(width)


def gain(next_point: int, cdf: CdfTable) -> float:
    """The bits gained by the step that led to `next_point`."""
    return _SLOPE_BITS - log2(cdf.widths[next_point >> _BIN_SHIFT])


def walk_back(positions: Sequence[int], cdfs: Sequence[CdfTable], bits: int = POINT_BITS) -> list[int]:
    """The point before each unit, by inverse CDFs. They contract, so the unknown last point fades out.

    With fewer `bits` the points are that short, and approximate.
    """
    bin_shift, position_shift, mask = bits - BIN_BITS, bits - POSITION_BITS, (1 << bits) - 1
    point, points = 1 << bits - 1, []
    for position, cdf in zip(reversed(positions), reversed(cdfs), strict=True):
        index = point >> bin_shift
        width = cdf.widths[index]
        point = (
            (position + cdf.edges[index] - index * width << position_shift) + (point * width >> _SLOPE_BITS)
        ) & mask
        points.append(point)
    return points[::-1]
