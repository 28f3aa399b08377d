"""The race code's fixed integer tables: how far from the point a winning word is expected to lie.

A likely word wins from far away and an unlikely one only from close by. Hashed features of a unit and the two
before it add up to a score, and the score picks a distribution of that distance. The tables are part of the
format. A poor fit to the writer costs words, and never the message or the exactness of the sample.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Register = Literal["everyday", "web"]
REGISTERS: tuple[Register, ...] = get_args(Register)
TABLE_FOLDER = Path(__file__).parent / "tables"
POSITION_BITS = 32
BIN_BITS = 6
SCORE_STEP = 4  # scores that share a distribution
START_PADDING = (".", ".")
_SCORE_LIMIT = 5 * 128


class CdfTable(NamedTuple):
    """A distance's distribution function: linear on bins of equal probability."""

    edges: list[int]
    widths: list[int]


def features(units: Sequence[str]) -> Iterator[tuple[int, ...]]:
    """From the third unit on: its length, and hashes of it, the unit before it, the pair and the triple."""
    spaced = [f" {unit}".encode() for unit in units[:-1]]
    words = list(map(crc32, map(str.encode, units[2:])))
    pairs = list(map(crc32, spaced[1:], words))
    return zip(
        map(len, units[2:]), words, map(crc32, spaced[1:]), pairs, map(crc32, spaced, pairs), strict=True
    )


class CdfModel:
    def __init__(self, weights: NDArray[np.int8], edges: NDArray[np.int64]) -> None:
        self._weights = memoryview(weights.tobytes()).cast("b")
        cdfs = [CdfTable(row.tolist(), np.diff(row).tolist()) for row in edges]
        # Every possible sum has an entry, and negative ones count from the end.
        scores = range(_SCORE_LIMIT)
        self._by_score = [cdfs[min(score // SCORE_STEP, len(edges) - 1)] for score in scores]
        self._by_score += cdfs[:1] * _SCORE_LIMIT

    def predict(self, units: Sequence[str]) -> list[CdfTable]:
        """The stretch of each unit from the third on."""
        weight, size = self._weights, len(self._weights)
        return [
            self._by_score[
                weight[a % size] + weight[b % size] + weight[c % size] + weight[d % size] + weight[e % size]
            ]
            for a, b, c, d, e in features(units)
        ]


@cache
def load_cdf_model(register: Register) -> CdfModel:
    with np.load(TABLE_FOLDER / f"{register}.npz") as tables:
        return CdfModel(tables["weights"], tables["edges"])
