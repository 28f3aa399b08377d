"""Huffman tables: as a file stores them, as lookups for reading and writing, and fitted to a picture."""

import heapq
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.caching import cached_property
from stegokit.media.jpeg.segments import damaged

LONGEST_CODE = 16
SIXTEEN_ZEROS = 0xF0
_AC_SYMBOLS = 162  # all that a sequential scan can need


@dataclass(frozen=True, eq=False)
class HuffmanTable:
    """One definition in a file. Two with the same codes are still two tables."""

    name: int  # 0x00 to 0x03 for DC, 0x10 to 0x13 for AC
    counts: bytes  # of codes of each length
    symbols: bytes

    @property
    def is_ac(self) -> bool:
        return self.name >= 0x10

    @property
    def is_fitted(self) -> bool:
        """Whether this is an AC table made for one picture, as a general table has every symbol."""
        return self.is_ac and len(self.symbols) < _AC_SYMBOLS

    @cached_property
    def lengths(self) -> Integers:
        return np.repeat(np.arange(1, LONGEST_CODE + 1), list(self.counts))

    @property
    def spans(self) -> Integers:
        """How many 16-bit windows start with each code. Codes are in rising order from zero."""
        return 1 << (LONGEST_CODE - self.lengths)

    def codes(self) -> tuple[Integers, Integers]:
        """The code of each of the 256 symbols, and its length, which is 0 if it has none."""
        codes, lengths = np.zeros((2, 256), np.int64)
        codes[list(self.symbols)] = (np.cumsum(self.spans) - self.spans) // self.spans
        lengths[list(self.symbols)] = self.lengths
        return codes, lengths

    def to_bytes(self) -> bytes:
        return bytes([self.name]) + self.counts + self.symbols


def parse_tables(body: bytes) -> list[HuffmanTable]:
    tables = []
    while body:
        counts = body[1:17]
        table = HuffmanTable(body[0], counts, body[17 : 17 + sum(counts)])
        whole = len(counts) == LONGEST_CODE and len(table.symbols) == sum(counts) <= 256
        if not whole or table.name & ~0x13 or table.spans.sum() > 2**LONGEST_CODE:
            raise damaged("a Huffman table is invalid")
        if not table.is_ac and max(table.symbols, default=0) > 15:
            raise damaged("a Huffman table is invalid")
        tables.append(table)
        body = body[17 + sum(counts) :]
    return tables


def fit_table(name: int, frequencies: NDArray[np.int64]) -> HuffmanTable:
    """The optimal table by T.81 annex K.2. Ties fall as in libjpeg, so that the table does not stand out."""
    reserved = 256  # takes the code of all ones, which no symbol may have
    weights = {symbol: count for symbol, count in enumerate(frequencies.tolist()) if count} | {reserved: 1}
    depths = dict.fromkeys(weights, 0)
    trees = sorted((weight, -symbol, [symbol]) for symbol, weight in weights.items())
    while len(trees) > 1:
        (weight, rank, leaves), (other_weight, _, other_leaves) = heapq.heappop(trees), heapq.heappop(trees)
        for symbol in leaves + other_leaves:
            depths[symbol] += 1
        heapq.heappush(trees, (weight + other_weight, rank, leaves + other_leaves))
    counts = np.bincount(list(depths.values()), minlength=LONGEST_CODE + 1)
    for length in range(len(counts) - 1, LONGEST_CODE, -1):
        while counts[length]:
            # One of a pair moves up to its prefix, and the other shares a shorter code's place.
            shorter = np.flatnonzero(counts[: length - 1])[-1]
            np.add.at(counts, [length, length - 1, shorter + 1, shorter], [-2, 1, 2, -1])
    counts[np.flatnonzero(counts)[-1]] -= 1
    del depths[reserved]
    symbols = sorted(depths, key=lambda symbol: (depths[symbol], symbol))
    return HuffmanTable(name, bytes(counts[1 : LONGEST_CODE + 1].tolist()), bytes(symbols))
