"""The race code's integer CDFs (cumulative distribution functions) of a winner's distance from the point.

A likely word can win from far away, an unlikely one only from close by. Hashed n-gram features estimate a
unit's surprisal, and that score picks a CDF. The tables are part of the format. If they fit a writer
poorly, its texts get longer, but still decode and are still exact samples.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, get_args
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Register = Literal["everyday", "web"]  # the kind of prose that a set of tables was fitted to
REGISTERS: tuple[Register, ...] = get_args(Register)
TABLE_FOLDER = Path(__file__).parent / "tables"
POSITION_BITS = 32
BIN_BITS = 6
SCORE_STEP = 4  # consecutive scores that share one CDF
START_PADDING = (".", ".")  # the context of a text's first unit
_SCORE_LIMIT = 5 * 128


@dataclass(frozen=True, slots=True)
class CdfTable:
    """A piecewise linear CDF: the edges and widths of bins of equal probability."""

    edges: list[int]
    widths: list[int]
    row: int = 0  # in `CdfModel.edges`


def features(units: Sequence[str]) -> Iterator[tuple[int, ...]]:
    """From the third unit on: its length, and hashes of it, the unit before it, the pair and the triple."""
    encoded = list(map(str.encode, units))
    spaced = [b" " + unit for unit in encoded[:-1]]
    words = list(map(crc32, encoded[2:]))
    pairs = list(map(crc32, spaced[1:], words))
    return zip(
        map(len, units[2:]), words, map(crc32, spaced[1:]), pairs, map(crc32, spaced, pairs), strict=True
    )


class CdfModel:
    def __init__(self, weights: NDArray[np.int8], edges: NDArray[np.int64]) -> None:
        self.edges = edges
        self._weights = memoryview(weights.tobytes()).cast("b")
        cdfs = [CdfTable(row.tolist(), np.diff(row).tolist(), index) for index, row in enumerate(edges)]
        # Indexed by the raw score. Negative scores index from the end, and get the first CDF.
        scores = range(_SCORE_LIMIT)
        self._by_score = [cdfs[min(score // SCORE_STEP, len(edges) - 1)] for score in scores]
        self._by_score += cdfs[:1] * _SCORE_LIMIT

    def predict(self, units: Sequence[str]) -> list[CdfTable]:
        """The CDF of each unit from the third on. The first two are context."""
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
