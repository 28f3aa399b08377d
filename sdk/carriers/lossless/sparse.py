"""The sparse layouts: the body is a syndrome of many samples' low bits, which a few steps of one can set.

Those samples, the pool, form a table. Each row lies in its own segment of the picture, so each column, which
is one block of the syndrome code, is spread over the whole picture. A receiver needs no model.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Bits, Floats
from stegokit.carriers.lossless.samples import Indices
from stegokit.coding import polar
from stegokit.coding.ternary import TernaryCode
from stegokit.crypto.frames import Frame
from stegokit.media.pictures import Pixels
from stegokit.parallel import in_threads, slices

Steps = NDArray[np.int8]

SPARE_SAMPLES = 2048  # at least so many lie outside the pool, to set the header
_LONGEST_BLOCK = 4096
_WIDE_SAMPLES_A_BIT = 1024
_SAMPLES_AT_ONCE = 2**18


class SparseLayout(ABC):
    version: ClassVar[int]  # of its frames
    choices: ClassVar[int]  # how many outcomes of a sample the code tells apart
    _least_samples_a_bit: ClassVar[int]
    _most_samples_a_bit: ClassVar[int]

    @classmethod
    def holds(cls, body_bytes: int, samples: int) -> bool:
        return 8 * body_bytes * cls._least_samples_a_bit <= samples - SPARE_SAMPLES

    @classmethod
    def pool_size(cls, body_bytes: int, samples: int) -> int:
        return min(8 * body_bytes * cls._most_samples_a_bit, samples - SPARE_SAMPLES)

    def __init__(self, frame: Frame, samples: int) -> None:
        self.frame, self._samples = frame, samples
        pool = self.pool_size(frame.body_bytes, samples)
        self.rows, spare_samples = self._shape(pool)
        self._segment, spare = samples // self.rows, -(-spare_samples // self.rows)
        self.columns = min(-(-pool // self.rows), self._segment - spare)
        self.bits_a_column = -(-8 * frame.body_bytes // self.columns)
        self.columns_at_once = _SAMPLES_AT_ONCE // self.rows
        stream = frame.keystream("pool")
        starts = stream.below(np.array([samples])) + stream.permutation(self.rows) * self._segment
        self._starts = starts.astype(np.uint32)[:, None]
        self._shifts = stream.below(np.full(self.rows, self._segment)).astype(np.uint32)[:, None]
        self._offsets = stream.spread(self.columns + spare, self._segment).astype(np.uint32)

    def read(self, samples: Pixels, threads: int | None) -> bytes:
        parts = in_threads(
            lambda columns: self._syndromes(samples.take(self.positions(columns)), columns),
            slices(self.columns, self.columns_at_once),
            threads,
        )
        return np.packbits(np.hstack(list(parts)))[: self.frame.body_bytes].tobytes()

    def as_table(self, body: bytes) -> Bits:
        """The bits that each column must spell."""
        count = self.bits_a_column * self.columns
        return np.unpackbits(np.frombuffer(body, np.uint8), count=count).reshape(-1, self.columns)

    def positions(self, columns: slice) -> Indices:
        return self._positions(self._offsets[: self.columns][columns])

    def spare_positions(self, count: int) -> Indices:
        """Up to about `count` samples that are not in the pool."""
        is_spare = np.ones(self._segment, bool)
        is_spare[self._offsets[: self.columns]] = False
        offsets = np.flatnonzero(is_spare).astype(np.uint32)
        return self._positions(offsets[:: max(1, len(offsets) * self.rows // count)]).ravel()

    @abstractmethod
    def steps(self, values: Pixels, up: Floats, down: Floats, bits: Bits, columns: slice) -> Steps:
        """What to add to these columns' values for them to spell `bits`, given each step's probability."""

    @abstractmethod
    def _syndromes(self, values: Pixels, columns: slice) -> Bits: ...

    @abstractmethod
    def _shape(self, pool: int) -> tuple[int, int]:
        """The pool's rows, and how many samples to keep out of it."""

    def _positions(self, offsets: NDArray[np.uint32]) -> Indices:
        within = _wrapped(offsets + self._shifts, self._segment)
        return _wrapped(within + self._starts, self._samples).view(np.int32)


class BinaryLayout(SparseLayout):
    """Reads each sample's lowest bit, so a step may go either way. Every release reads it."""

    version, choices = 1, 2
    _least_samples_a_bit, _most_samples_a_bit = 2, 32

    def steps(self, values: Pixels, up: Floats, down: Floats, bits: Bits, columns: slice) -> Steps:
        either, rows = up + down, polar.easiest_rows(self.rows, self.bits_a_column)
        flips = polar.likeliest_flips(either / (1 - either), rows, self._syndromes(values, columns) ^ bits)
        flipped = np.flatnonzero(flips.view(bool))
        draws = self.frame.keystream("signs", columns.start).uniform(len(flipped))
        steps = flips.view(np.int8)
        steps.put(flipped[draws * either.take(flipped) >= up.take(flipped)], -1)
        return steps

    def _syndromes(self, values: Pixels, columns: slice) -> Bits:
        return polar.syndromes(values & np.uint8(1), self.bits_a_column)

    def _shape(self, pool: int) -> tuple[int, int]:
        return min(_LONGEST_BLOCK, _power_of_two_within(pool // 8)), SPARE_SAMPLES


class TernaryLayout(SparseLayout):
    """Reads two bits of each sample, so a step's direction carries information too. Its pool is larger."""

    version, choices = 2, 3
    _least_samples_a_bit, _most_samples_a_bit = 1, 256

    @classmethod
    def pool_size(cls, body_bytes: int, samples: int) -> int:
        """A short message gets a wider pool, to reach scarce texture, but leaves half for the header."""
        return max(
            super().pool_size(body_bytes, samples),
            min(8 * body_bytes * _WIDE_SAMPLES_A_BIT, samples // 2 - SPARE_SAMPLES),
        )

    def __init__(self, frame: Frame, samples: int) -> None:
        super().__init__(frame, samples)
        self._code = TernaryCode(self.rows, self.bits_a_column)
        stream = frame.keystream("dither")
        self._row_dither, self._column_dither = stream.bits(self.rows)[:, None], stream.bits(self.columns)

    def steps(self, values: Pixels, up: Floats, down: Floats, bits: Bits, columns: slice) -> Steps:
        stay = 1 - up - down
        return self._code.steps(self._dithered(values, columns), up / stay, down / stay, bits)

    def _syndromes(self, values: Pixels, columns: slice) -> Bits:
        return self._code.read(self._dithered(values, columns))

    def _shape(self, pool: int) -> tuple[int, int]:
        return min(_LONGEST_BLOCK, _power_of_two_within(pool // 32)), max(SPARE_SAMPLES, self._samples // 64)

    def _dithered(self, values: Pixels, columns: slice) -> Pixels:
        return values + (self._row_dither ^ self._column_dither[columns])


def _power_of_two_within(limit: int) -> int:
    return 1 << (limit.bit_length() - 1)


def _wrapped(numbers: NDArray[np.uint32], period: int) -> NDArray[np.uint32]:
    """`numbers % period`, for numbers under twice the period. Unsigned underflow spares a division."""
    np.minimum(numbers, numbers - np.uint32(period), out=numbers)
    return numbers
