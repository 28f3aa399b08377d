"""The coefficients that may carry a message, and how the body's code blocks are drawn from them.

A band is one zigzag position of one component. The longer the message, the more bands the pool takes, from
the finest quantisation steps up. All of this follows from what a lossless transcoder keeps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.carriers.jpeg import header
from stegokit.coding.ternary import TernaryCode, as_bytes, most_bits
from stegokit.crypto.frames import Frame
from stegokit.media.jpeg.coefficients import Coefficients, Plane
from stegokit.parallel import slices

_Number = TypeVar("_Number", bound=np.generic)

_COEFFICIENTS_A_BIT = 8
_LEAST_POOL = 2**17
_ROWS_AT_ONCE = 16  # of JPEG blocks, to stay in the cache


@dataclass(frozen=True)
class Bands:
    """Those of one component."""

    number: int
    plane: Plane
    modes: Integers
    start: int

    def within(self, flat: NDArray[_Number]) -> NDArray[_Number]:
        """Their part of an array over the pool: modes by blocks down by blocks across."""
        return flat[self.start :][: len(self.modes) * self.plane.blocks].reshape(-1, *self.plane.shape)

    def strips(self) -> list[slice]:
        return slices(self.plane.shape[0], _ROWS_AT_ONCE)


def most_body_bytes(planes: Sequence[Plane]) -> int:
    if planes[0].blocks < header.LEAST_BLOCKS:
        return 0
    return most_bits(_available(planes)) // 8


class Pool:
    """For a body of `bits`. Arrays over it are flat: component by component, band by band, block by block."""

    def __init__(self, planes: Sequence[Plane], bits: int) -> None:
        first_modes = header.header_modes(planes[0].blocks)
        wanted = max(_LEAST_POOL, _COEFFICIENTS_A_BIT * bits, first_modes * planes[0].blocks)
        self.code = TernaryCode.fitting(min(wanted, _available(planes)), bits)
        self.components, self.size = [], 0
        for number, modes in enumerate(_best_bands(planes, first_modes, self.code.size + header.CODE.length)):
            if len(modes):
                self.components.append(Bands(number, planes[number], modes, self.size))
                self.size += len(modes) * planes[number].blocks

    @property
    def rate(self) -> float:
        """Bits a coefficient."""
        return self.code.bits * self.code.blocks / self.size

    def last_modes(self) -> list[int]:
        """The highest zigzag position that it takes from each of up to four components."""
        highest = {bands.number: int(bands.modes.max()) for bands in self.components}
        return [highest.get(number, 0) for number in range(4)]

    def values(self) -> Coefficients:
        flat = np.empty(self.size, np.int16)
        for bands in self.components:
            for rows in bands.strips():
                bands.within(flat)[:, rows] = bands.plane.coefficients[rows].transpose(2, 0, 1)[bands.modes]
        return flat

    def add(self, steps: NDArray[np.int8]) -> None:
        """Change the planes."""
        for bands in self.components:
            own = bands.within(steps)
            modes, rows, columns = changed = np.unravel_index(np.flatnonzero(own != 0), own.shape)
            bands.plane.coefficients[rows, columns, bands.modes[modes]] += own[changed]


class Body:
    """The pool as a table with a code block in each column, so that each block reaches all over the picture.

    Each row is a slice of the pool, rotated by a keyed amount, and the rows are in a keyed order. Where a
    row has one of the header's coefficients, one from the end of the pool stands in.
    """

    def __init__(self, pool: Pool, frame: Frame, header_places: Integers) -> None:
        self._pool, self._code, self._frame = pool, pool.code, frame
        stream, length = frame.keystream("pool"), pool.code.length
        self._row_order = stream.permutation(length)
        self._shifts = stream.below(np.full(length, pool.code.blocks))
        self._offsets = stream.bits(length)[:, None]
        self._taken = np.sort(header_places[header_places < pool.code.size])
        spare = np.arange(pool.size - header.CODE.length, pool.size)
        self._stand_ins = spare[(spare[:, None] != header_places).all(1)][: len(self._taken)]

    def table(self, flat: NDArray[_Number]) -> NDArray[_Number]:
        """From an array over the pool."""
        length, blocks = self._code.length, self._code.blocks
        twice = np.empty((length, 2, blocks), flat.dtype)
        twice[:] = flat[: self._code.size].reshape(length, 1, blocks)
        twice[self._taken // blocks, :, self._taken % blocks] = flat[self._stand_ins, None]
        rotations = sliding_window_view(twice.reshape(length, -1), blocks, axis=1)
        table: NDArray[_Number] = rotations[self._row_order, self._shifts]
        return table

    def places(self, rows: Integers, columns: Integers) -> Integers:
        """Where these cells of the table are in the pool."""
        places = (
            self._row_order[rows] * self._code.blocks + (self._shifts[rows] + columns) % self._code.blocks
        )
        found = np.searchsorted(self._taken, places)
        is_taken = np.append(self._taken, -1)[found] == places
        places[is_taken] = self._stand_ins[found[is_taken]]
        return places

    def values(self, flat: Coefficients) -> NDArray[np.uint8]:
        """As the code takes them. It reads only their two lowest bits."""
        return self.table(flat.astype(np.uint8)) + self._offsets

    def read(self) -> bytes:
        return as_bytes(self._code.read(self.values(self._pool.values())), self._frame.body_bytes)


def _available(planes: Sequence[Plane]) -> int:
    return 63 * sum(plane.blocks for plane in planes) - header.CODE.length


def _best_bands(planes: Sequence[Plane], first_modes: int, size: int) -> Iterator[Integers]:
    """Each component's modes, among the fewest bands that hold `size` coefficients. The header's lead."""
    modes = np.arange(1, 64)
    ranks = np.array([plane.steps[1:] * (32 + modes) for plane in planes])
    ranks[1:] *= 2  # colour is smoother than brightness, and hides less
    ranks[0, :first_modes] = 0
    numbers, positions = np.divmod(np.argsort(ranks.ravel(), kind="stable"), 63)
    sizes = np.cumsum(np.array([plane.blocks for plane in planes])[numbers])
    count = max(first_modes, np.searchsorted(sizes, size) + 1)
    for number in range(len(planes)):
        yield modes[positions[:count][numbers[:count] == number]]
