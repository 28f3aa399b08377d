"""Reading the symbols of a sequential scan by table lookup, for one reader or for many in lockstep.

A reader's state is its bit position and its index: 64 times its block, plus its place in that block.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.media.jpeg.bitstream import signed, values_before, windows
from stegokit.media.jpeg.huffman import LONGEST_CODE, SIXTEEN_ZEROS, HuffmanTable

_SYMBOL = np.dtype([("index", "<i2"), ("value", "<i2")])  # the value belongs just before the index
Symbols = NDArray[np.void]

MAX_READERS = 4096
BURST = 16  # symbols that each reader takes at once
INVALID = -(2**15)  # the value read where no code matches
_LONG = 2**30  # above any value of up to 14 bits
_LEAP = 15  # places that a leap may cover before its last symbol


class SymbolReader:
    """For each block of an MCU: its DC and AC table, and the last zigzag position whose value is wanted."""

    def __init__(self, stream: bytes, blocks: Sequence[tuple[HuffmanTable, HuffmanTable, int]]) -> None:
        self._windows = windows(stream)
        codes = [(dc.to_bytes()[1:], ac.to_bytes()[1:]) for dc, ac, _ in blocks]
        # Blocks that share their codes cannot be told apart, so a reader follows the shortest cycle.
        cycle = next(shift for shift in range(1, len(codes) + 1) if codes == codes[shift:] + codes[:shift])
        lookups = []
        for slot, (dc, ac, _) in enumerate(blocks[:cycle]):
            wanted = max(last for _, _, last in blocks[slot::cycle])
            lookups += [(dc, False)] + [(ac, wanted < place < 63 - _LEAP) for place in range(1, 64)]
        distinct = list(dict.fromkeys(lookups))
        self._entries = np.concatenate(
            [np.roll(_leaps(table) if leaps else _entries(table), 2**15) for table, leaps in distinct]
        )
        by_index = [distinct.index(lookup) for lookup in lookups]
        self.period = 64 * cycle  # indices this far apart read alike
        # Each points to the middle of its table, since windows are signed.
        self._bases = np.resize(2 * np.array(by_index) + 1 << LONGEST_CODE - 1, self.period + 64 * BURST)
        self._states = np.empty((2, (BURST + 1) * MAX_READERS), np.int64)
        self._unused = np.empty(0, "<i4")

    def burst(self, positions: Integers, indices: Integers) -> tuple[Integers, Integers, Symbols]:
        """The readers' states before and after each of their next symbols, and those symbols.

        The indices must be under `period`. The states are overwritten by the next call.
        """
        count = len(positions)
        all_positions, all_indices = self._states[:, : (BURST + 1) * count].reshape(2, BURST + 1, count)
        entries = self._reserve(BURST * count).reshape(BURST, count)
        used, skipped = entries.view(np.uint8)[:, ::4], entries.view(np.uint8)[:, 1::4]
        all_positions[0], all_indices[0] = positions, indices
        position, index = positions, indices
        for step, after, next_index in zip(range(BURST), all_positions[1:], all_indices[1:], strict=True):
            window = self._windows.take(position >> 5, mode="wrap")
            window <<= position & 31
            window >>= 64 - LONGEST_CODE
            window += self._bases.take(index, mode="wrap")
            self._entries.take(window, out=entries[step], mode="wrap")
            position = np.add(position, used[step], out=after)
            moved = index + skipped[step]
            np.minimum(moved, index | 63, out=moved)
            index = np.add(moved, 1, out=next_index)
        long = np.flatnonzero(entries >= _LONG)
        sizes = (entries.take(long) - _LONG >> 16).astype(np.int64)
        found = values_before(self._windows, all_positions[1:].take(long), sizes)
        entries.put(long, np.where(sizes > 0, found, INVALID) << 16)
        symbols = entries.view(_SYMBOL)
        symbols["index"] = all_indices[1:]
        return all_positions, all_indices, symbols

    def walk(self, position: int, index: int, last_bit: int, last_index: int = 2**62) -> tuple[int, int]:
        """One reader's state after all the symbols that end by `last_bit`, or on reaching `last_index`."""
        words, entries, bases, period = self._windows.data, self._entries.data, self._bases.data, self.period
        while index < last_index:
            window = words[position >> 5] >> 48 - (position & 31) & 0xFFFF
            entry = entries[bases[index % period] + (window ^ 0x8000) - 0x8000]
            if (after := position + (entry & 255)) > last_bit:
                break
            moved, last = index + (entry >> 8 & 255), index | 63
            position, index = after, (moved if moved < last else last) + 1
        return position, index

    def _reserve(self, count: int) -> NDArray[np.int32]:
        """NumPy asks for huge pages for a large array, so one costs less than many small ones."""
        if len(self._unused) < count:
            self._unused = np.empty(max(count, 8 * len(self._windows)), "<i4")
        reserved, self._unused = self._unused[:count], self._unused[count:]
        return reserved


@lru_cache(maxsize=8)
def _entries(table: HuffmanTable) -> NDArray[np.int32]:
    """For each 16-bit window: bits used | zeros skipped << 8 | value << 16.

    A value that runs past the window gives its size instead, plus `_LONG`. No code is such a size of zero.
    """
    symbols = np.array(list(table.symbols), np.int64)
    sizes = symbols & 15
    skips = np.where((sizes == 0) & (symbols != SIXTEEN_ZEROS), 63, symbols >> 4) * table.is_ac
    used, spans = table.lengths + sizes, table.spans
    is_long = (used > LONGEST_CODE) | (sizes == 15)
    entries = np.repeat(
        np.append(used | skips << 8 | is_long * (sizes << 16 | _LONG), 1 | _LONG).astype(np.int32),
        np.append(spans, 2**LONGEST_CODE - spans.sum()),
    )
    ends = np.cumsum(spans)
    for code in np.flatnonzero((sizes > 0) & ~is_long):
        size = int(sizes[code])
        by_value = entries[ends[code] - spans[code] : ends[code]].reshape(2**size, -1)
        by_value += _values_of_size(size)[:, None] << 16
    return entries


@lru_cache(maxsize=4)
def _leaps(table: HuffmanTable) -> NDArray[np.int32]:
    """Like `_entries`, with no values, and passing over as many symbols as have their codes in the window."""
    single = _entries(table) & 0xFFFF
    lengths = np.repeat(np.append(table.lengths, 99), np.append(table.spans, 2**16 - table.spans.sum()))
    leaps, open_windows = single.copy(), np.arange(2**16)
    while len(open_windows):
        entries = leaps[open_windows]
        used, rest = entries & 255, open_windows << (entries & 255) & 0xFFFF
        fits = (used + lengths[rest] <= LONGEST_CODE) & (entries >> 8 < _LEAP)
        open_windows = open_windows[fits]
        leaps[open_windows] += single[rest[fits]] + 256
    return leaps


@lru_cache
def _values_of_size(size: int) -> NDArray[np.int32]:
    return signed(np.arange(2**size), np.array(size)).astype(np.int32)
