"""Where a change of one level hides best, and which way it should go. Only the sender needs this.

The costs follow HILL (Li, Wang, Huang and Li, 2014), on a grid of cells. They also weigh each colour
against the other two, since a photograph's colours vary together.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.carriers.lossless.samples import Indices
from stegokit.media.pictures import Pixels
from stegokit.parallel import in_threads, slices

_PROBE = 3  # side of the square that is measured in each cell, and so of the least cell
_LARGEST_CELL = 24
_CELLS_AT_ONCE = 2**11
# Chosen by trials against detectors, on training photographs.
_COST_POWER = np.float32(0.6)
_LEAN = np.array([[1], [0.7]], np.float32)


class Texture:
    """Costs by sample index. `share` of the samples will be looked up: a smaller one gets larger cells."""

    def __init__(self, pixels: Pixels, share: float, threads: int | None) -> None:
        self._pixels, self._cell = pixels, min(_LARGEST_CELL, round(_PROBE / math.sqrt(share)))
        rows, columns = (
            (np.arange(0, length, self._cell) + self._cell // 2).clip(2, length - 3)
            for length in pixels.shape[:2]
        )

        def measure(strip: slice) -> Floats:
            sizes = np.abs(self._residuals(rows[strip, None], columns[None], _PROBE))
            return np.asarray(sizes.sum((2, 3), np.uint16) / np.float32(4 * _PROBE**2))

        strips = slices(len(rows), max(1, _CELLS_AT_ONCE // len(columns)))
        roughness = np.concatenate(list(in_threads(measure, strips, threads)), axis=2)
        self._columns = len(columns)
        self._variances = (np.square(1.25 * _blurred(roughness, 1)) + np.float32(0.1)).reshape(2, -1)
        # A cell is cheap only if all those around it are rough.
        own, between = _blurred(1 / (roughness + np.float32(0.125)), 2 if self._cell < 6 else 1)
        self._costs = (own * between) ** _COST_POWER

    def costs(self, positions: Indices) -> Floats:
        costs: Floats = self._costs.take(self._cells(*self._coordinates(positions)))
        return costs

    def chance_of_rising(self, positions: Indices) -> Floats:
        """Favour the step towards the neighbours' prediction, so that the noise's variance stays the same."""
        row, column, channel = self._coordinates(positions)
        errors = self._residuals(row, column, 1)[:, channel, 0, 0, np.arange(len(positions))] / np.float32(4)
        odds = (_LEAN * errors / self._variances[:, self._cells(row, column, channel)]).sum(0)
        chances: Floats = (1 - np.tanh(odds / 2)) / 2
        return chances

    def _coordinates(self, positions: Indices) -> tuple[Indices, Indices, Indices]:
        _, width, channels = self._pixels.shape
        pixel = positions // channels
        row = pixel // width
        return row, pixel - row * width, positions - pixel * channels

    def _cells(self, row: Indices, column: Indices, channel: Indices) -> Indices:
        cells: Indices = (
            channel * self._costs[0].size + row // self._cell * self._columns + column // self._cell
        )
        return cells

    def _residuals(self, rows: Indices, columns: Indices, side: int) -> NDArray[np.int16]:
        """Four times a sample's excess over its prediction: alone, and less the other colours'.

        The axes are those two, the channel, a square's rows and columns, and then the squares' centres.
        """
        height, width, channels = self._pixels.shape
        near = np.arange(side + 2) - side // 2 - 1
        starts = np.add.outer(near, rows).clip(0, height - 1)[:, None] * width
        patches = self._pixels.reshape(-1, channels).take(
            starts + np.add.outer(near, columns).clip(0, width - 1), axis=0
        )
        planes = np.moveaxis(patches, -1, 0).astype(np.int16, order="C")
        down = planes[:, :-2] + planes[:, 2:] - 2 * planes[:, 1:-1]
        own = down[:, :, :-2] + down[:, :, 2:] - 2 * down[:, :, 1:-1]
        return np.stack([own, own if channels == 1 else (3 * own - own.sum(0, np.int16)) >> 1])


def _blurred(cells: Floats, reach: int) -> Floats:
    """The mean of the square around each cell. Any padding but wrapping would draw changes to the border."""
    side, (height, width) = 2 * reach + 1, cells.shape[2:]
    padded = np.pad(cells, ((0, 0), (0, 0), (reach, reach), (reach, reach)), "wrap")
    down: Any = sum(padded[:, :, top : top + height] for top in range(side))
    return np.asarray(sum(down[..., left : left + width] for left in range(side)) / np.float32(side**2))
