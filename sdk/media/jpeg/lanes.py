"""Huffman decoding of a sequential scan at NumPy's speed, by reading many lanes of it in lockstep.

A lane is a range of bits. Its reader starts from a guess, and a wrong guess soon falls into step with the
true reading (Klein and Wiseman, 2003). A lane is read again whenever the one before it ends in a new state.
When none does, every state follows from the start of the scan, so the result is exact.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.media.jpeg.lookups import MAX_READERS, SymbolReader, Symbols
from stegokit.media.jpeg.segments import scan_ends_early
from stegokit.parallel import slices

_LANE_BITS = 1024
_GUESSES = 2048
_FEW_LANES = 40  # a plain loop reads fewer than this sooner
_MAX_READINGS = 4  # of the average lane: a flat picture's bits repeat, and readers may never fall into step
_NOWHERE = 2**40


@dataclass(frozen=True)
class _Burst:
    """Symbols that were read, with a column for each lane. A lane may overlap the next."""

    reading: int
    lanes: Integers
    passed: Integers  # from the index at which each lane starts, to that which the symbols count from
    symbols: Symbols


class Lanes:
    """`edges` are the bit positions at which the scan's restart intervals start and end."""

    def __init__(self, reader: SymbolReader, edges: Integers) -> None:
        self._reader = reader
        counts = np.maximum(np.diff(edges) // _LANE_BITS, 1)
        self._intervals = np.repeat(np.arange(len(counts)), counts)
        self._firsts = np.cumsum(counts) - counts
        self._ranks = np.arange(counts.sum()) - self._firsts[self._intervals]
        self._is_last = np.append(self._ranks[1:] == 0, True)
        self._positions = edges[self._intervals] + _LANE_BITS * self._ranks
        self._stops = np.where(self._is_last, edges[self._intervals + 1], self._positions + _LANE_BITS)
        self._indices, self._advances = np.zeros((2, len(self._ranks)), np.int64)
        self._readings = np.full(len(self._ranks), -1)  # which of each lane's readings is the latest
        self._bursts: list[_Burst] = []
        self._synchronise()
        before = np.cumsum(self._advances) - self._advances
        self._starts = before - before[self._firsts][self._intervals]

    def write_to(self, blocks: NDArray[np.int16], order: Integers, interval_blocks: int) -> None:
        """Put the scan's coefficients in these rows of `blocks`. DC values are left as differences.

        What was read from a wrong guess, or from an interval's padding, goes to the last row, a spare one.
        If rows are shorter than a block, what does not fit goes to their last place.
        """
        ends = np.minimum(interval_blocks * np.arange(1, len(self._firsts) + 1), len(order))
        lengths = 64 * np.diff(ends, prepend=0)
        if ((self._starts + self._advances)[self._is_last] < lengths).any():
            raise scan_ends_early()
        rows = np.insert(order, ends, len(blocks) - 1)
        width = blocks.shape[1]
        rows *= width
        origins = 64 * (interval_blocks + 1) * self._intervals
        starts, limits, flat = origins + self._starts, origins + lengths[self._intervals], blocks.reshape(-1)
        while self._bursts:
            burst = self._bursts.pop()
            is_latest = self._readings[burst.lanes] == burst.reading
            places = burst.symbols["index"] + np.where(
                is_latest, starts[burst.lanes] + burst.passed - 1, _NOWHERE
            )
            np.minimum(places, limits[burst.lanes], out=places)
            targets = rows.take(places >> 6, mode="wrap")
            places &= 63
            targets += places if width == 64 else np.minimum(places, width - 1, out=places)
            flat[targets.ravel()] = burst.symbols["value"].ravel()

    def blocks_in_last_interval(self) -> int:
        return int(self._starts[-1] + self._advances[-1]) // 64

    def position_after(self, interval: int, blocks: int) -> int:
        """The bit position that follows so many blocks of a restart interval."""
        lane = np.flatnonzero((self._intervals == interval) & (self._starts < 64 * blocks))[-1]
        position, index, stop = (int(each[lane]) for each in (self._positions, self._indices, self._stops))
        return self._reader.walk(position, index, stop, index + 64 * blocks - int(self._starts[lane]))[0]

    def _synchronise(self) -> None:
        # In a long scan, each guess runs on through several lanes, so that less is read twice.
        stride = int(np.clip(len(self._ranks) // _GUESSES, 1, 16))
        self._indices[self._ranks % stride > 0] = -1
        stale, allowance = np.flatnonzero(self._indices == 0), _MAX_READINGS * len(self._ranks)
        while _FEW_LANES <= len(stale) <= allowance:
            allowance -= len(stale)
            positions, indices = self._read(stale)
            has_next = ~self._is_last[stale]
            following, positions, indices = stale[has_next] + 1, positions[has_next], indices[has_next]
            stale = following[
                (self._positions[following] != positions) | (self._indices[following] != indices)
            ]
            self._positions[following], self._indices[following] = positions, indices
        self._read(self._follow_one_by_one(stale.tolist()))

    def _follow_one_by_one(self, stale: list[int]) -> Integers:
        """Settle the states that remain, and return the lanes that are still to be read from them."""
        unread = [-1]
        for lane in stale:
            while lane > unread[-1]:
                unread.append(lane)
                if self._is_last[lane]:
                    break
                position, index = self._reader.walk(
                    int(self._positions[lane]), int(self._indices[lane]), int(self._stops[lane])
                )
                lane, index = lane + 1, index % self._reader.period
                if (self._positions[lane], self._indices[lane]) == (position, index):
                    break
                self._positions[lane], self._indices[lane] = position, index
        return np.array(unread[1:], np.int64)

    def _read(self, lanes: Integers) -> tuple[Integers, Integers]:
        """Read these lanes from their present states, and return the states in which they end."""
        self._readings[lanes] = reading = len(self._bursts)
        final_positions, period = np.empty(len(self._ranks), np.int64), self._reader.period
        for group in slices(len(lanes), MAX_READERS):
            active = lanes[group]
            position, index, stops = self._positions[active], self._indices[active], self._stops[active]
            passed = -index
            while len(active):
                positions, indices, symbols = self._reader.burst(position, index)
                going = positions[-1] <= stops
                done = np.flatnonzero(~going)
                steps = (positions[1:, done] <= stops[done]).sum(0)
                final_positions[active[done]] = positions[steps, done]
                self._advances[active[done]] = passed[done] + indices[steps, done]
                self._bursts.append(_Burst(reading, active, passed, symbols))
                active, position, stops = active[going], positions[-1][going], stops[going]
                index = indices[-1][going]
                cycles = index // period * period
                index, passed = index - cycles, passed[going] + cycles
        return final_positions[lanes], (self._indices[lanes] + self._advances[lanes]) % period
