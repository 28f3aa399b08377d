"""The race code's arithmetic: a point on a circle, moved by each unit, in exact integers.

A text is cut into segments of a fixed number of units, each with its own point, so time grows linearly.
"""

from bisect import bisect_right
from collections.abc import Sequence
from math import log2

from cryptography.hazmat.primitives.ciphers import algorithms

from stegokit.carriers.text.stretches import BIN_BITS, PLACE_BITS, Register, Stretch
from stegokit.crypto.keys import Key

POINT_BITS = 2048
SEGMENT_UNITS = 512
SEGMENT_BITS = 1984  # the rest of a point holds a count and absorbs rounding
COUNT_BITS = 11
BELOW_PLACE = POINT_BITS - PLACE_BITS
_BELOW_BIN = POINT_BITS - BIN_BITS
_SLOPE_BITS = PLACE_BITS - BIN_BITS
_WRAP = (1 << POINT_BITS) - 1


def chain_cipher(key: Key, register: Register) -> algorithms.AES:
    """A unit's state is the CBC encryption of the units up to it, and its place is the start of that."""
    return algorithms.AES(key.derive("text race", register.encode()))


def to_point(bits: str) -> int:
    """The middle of the arc whose points all start with `bits`."""
    return int(bits + "1", 2) << POINT_BITS - len(bits) - 1


def leading_bits(point: int, count: int = POINT_BITS) -> str:
    return f"{point >> POINT_BITS - count:0{count}b}"


def step_forward(point: int, place: int, stretch: Stretch) -> tuple[int, float]:
    """The next point, and the bits gained: the logarithm of how much the circle was stretched there."""
    distance = (point - (place << BELOW_PLACE)) & _WRAP
    index = bisect_right(stretch.edges, distance >> BELOW_PLACE) - 1
    inside, width = distance - (stretch.edges[index] << BELOW_PLACE), stretch.widths[index]
    return (index << _BELOW_BIN) + (inside << _SLOPE_BITS) // width, _SLOPE_BITS - log2(width)


def walk_back(places: Sequence[int], stretches: Sequence[Stretch]) -> list[int]:
    """The point before each unit. Any last point will do: undoing the stretches shrinks its error."""
    point, points = to_point(""), []
    for place, (edges, widths) in zip(reversed(places), reversed(stretches), strict=True):
        index = point >> _BELOW_BIN
        width = widths[index]
        point = (
            (place + edges[index] - index * width << BELOW_PLACE) + (point * width >> _SLOPE_BITS)
        ) & _WRAP
        points.append(point)
    return points[::-1]
