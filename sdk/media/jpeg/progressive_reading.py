"""Reading a progressive scan, which holds one band of frequencies, or one more bit of it (T.81 annex G).

What a refining scan's bits mean depends on the block they belong to, so these cannot be read in lanes. The
loops here do only what must be done in order, and leave the rest to NumPy.
"""

from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.media.jpeg import dc
from stegokit.media.jpeg.bitstream import unstuff, values_before, windows
from stegokit.media.jpeg.huffman import HuffmanTable
from stegokit.media.jpeg.segments import TruncatedError, damaged, scan_ends_early
from stegokit.media.jpeg.structure import Scan

_Symbol = tuple[int, int, int]  # the length of its code, a run of zeros, and the size of a value


def read_scan(scan: Scan, blocks: NDArray[np.int16], order: Integers) -> None:
    """Add the scan's bits to the blocks in `order`, which are its first."""
    reader = _Reader(scan, len(order))
    try:
        if scan.band.start > 0:
            band = blocks[order, scan.band]
            (reader.refine_ac if scan.refines else reader.first_ac)(band)
            blocks[order, scan.band] = band
        elif scan.refines:
            blocks[order, 0] |= reader.dc_bits() << scan.low_bit
        else:
            blocks[order, 0] = dc.running_sums(scan, reader.dc_differences())
    except IndexError as error:
        raise TruncatedError("The JPEG is truncated or damaged: a scan holds an invalid code.") from error


class _Reader:
    def __init__(self, scan: Scan, blocks: int) -> None:
        self._scan, self._blocks, self._interval = scan, blocks, scan.interval_blocks(blocks)
        stream, self._edges = unstuff(scan.coded, -(-blocks // self._interval))
        self._windows = windows(stream)

    def dc_differences(self) -> NDArray[np.int16]:
        words, ends, sizes = self._windows.data, array("q"), array("q")
        tables = [_symbols(table) for table in self._scan.dc_tables]
        lookups = [tables[owner] for owner in self._scan.owners]
        for first, stop, position, last_bit in self._intervals():
            for lookup in lookups * ((stop - first) // len(lookups)):
                length, _, size = lookup[words[position >> 5] >> 48 - (position & 31) & 0xFFFF]
                position += length + size
                ends.append(position)
                sizes.append(size)
            _check_end(position, last_bit)
        return values_before(self._windows, np.asarray(ends), np.asarray(sizes)).astype(np.int16)

    def dc_bits(self) -> NDArray[np.int16]:
        interval, within = np.divmod(np.arange(self._blocks), self._interval)
        positions = self._edges[interval] + within
        if (positions >= self._edges[interval + 1]).any():
            raise scan_ends_early()
        return self._bits(positions)

    def first_ac(self, band: NDArray[np.int16]) -> None:
        words, lookup, width = self._windows.data, _symbols(self._scan.ac_tables[0]), band.shape[1]
        places, ends, sizes = array("q"), array("q"), array("q")
        for block, stop, position, last_bit in self._intervals():
            while block < stop:
                place = block * width
                end, block = place + width, block + 1
                while place < end:
                    window = words[position >> 5] >> 32 - (position & 31)
                    length, run, size = lookup[window >> 16 & 0xFFFF]
                    if not size and run < 15:  # this band ends here, and some more are empty
                        block += (1 << run) - 1 + (window >> 32 - length - run & (1 << run) - 1)
                        position += length + run
                        break
                    position += length + size
                    place += run + 1
                    places.append(place)
                    ends.append(position)
                    sizes.append(size)
                if place > end:
                    raise damaged("a scan runs past its band")
            _check_end(position, last_bit)
        values = values_before(self._windows, np.asarray(ends), np.asarray(sizes)) << self._scan.low_bit
        if np.abs(values).max(initial=0) >= 2**14:
            raise damaged("a coefficient is out of range")
        band.put(np.asarray(places) - 1, values)

    def refine_ac(self, band: NDArray[np.int16]) -> None:
        """Runs count only zeros. Each nonzero coefficient that a symbol passes has one bit after it."""
        words, lookup, width = self._windows.data, _symbols(self._scan.ac_tables[0]), band.shape[1]
        is_zero = band == 0
        zeros = np.flatnonzero(is_zero).astype(np.int32).data
        zeros_before = np.append(0, np.cumsum(is_zero.sum(1))).tolist()
        # For each symbol: where its own bits end, and where it leaves the reader.
        ends, places, new = array("q"), array("q"), array("q")
        for block, stop, position, last_bit in self._intervals():
            while block < stop:
                place, zero = block * width, zeros_before[block]
                end, block = place + width, block + 1
                while place < end:
                    window = words[position >> 5] >> 32 - (position & 31)
                    length, run, size = lookup[window >> 16 & 0xFFFF]
                    if size or run == 15:
                        position += length + size
                        ends.append(position)
                        target = zeros[zero + run]
                        if size:
                            new.append(len(places))
                        position += target - place - run
                        place, zero = target + 1, zero + run + 1
                        places.append(place)
                        continue
                    block = min(stop, block + (1 << run) - 1 + (window >> 32 - length - run & (1 << run) - 1))
                    position += length + run
                    ends.append(position)
                    position += block * width - place - (zeros_before[block] - zero)
                    places.append(block * width)
                    break
                if place > end:
                    raise damaged("a scan runs past its band")
            _check_end(position, last_bit)
        self._apply_refinement(band, np.asarray(ends), np.asarray(places), np.asarray(new))

    def _apply_refinement(
        self, band: NDArray[np.int16], ends: Integers, places: Integers, new: Integers
    ) -> None:
        old = np.flatnonzero(band)
        passed = np.append(0, np.searchsorted(old, places))
        corrections = self._bits(np.repeat(ends - passed[:-1], np.diff(passed)) + np.arange(len(old)))
        values = band.take(old)
        band.put(old, values + np.sign(values) * (corrections << self._scan.low_bit))
        band.put(places[new] - 1, (2 * self._bits(ends[new] - 1) - 1) << self._scan.low_bit)

    def _intervals(self) -> Iterator[tuple[int, int, int, int]]:
        """The first block of each restart interval and the one after its last, and the same in bits."""
        edges = self._edges.tolist()
        for number, first in enumerate(range(0, self._blocks, self._interval)):
            yield first, min(first + self._interval, self._blocks), edges[number], edges[number + 1]

    def _bits(self, positions: Integers) -> NDArray[np.int16]:
        return np.asarray(self._windows[positions >> 5] >> (63 - (positions & 31)) & 1, np.int16)


def _check_end(position: int, last_bit: int) -> None:
    if position > last_bit:
        raise scan_ends_early()


def _symbols(table: HuffmanTable) -> list[_Symbol]:
    """By 16-bit window. Windows that start with no code lie past the end of the list."""
    symbols: list[_Symbol] = []
    for symbol, length, span in zip(table.symbols, table.lengths.tolist(), table.spans.tolist(), strict=True):
        symbols += [(length, symbol >> 4, symbol & 15)] * span
    return symbols
