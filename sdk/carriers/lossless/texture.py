"""The sender's quick grade for every sample: how well the texture around it would hide a change.

The grades follow HILL's costs (Li, Wang, Huang and Li, 2014), on a grid of cells. They also compare each
colour with the other two, since a photograph's colours vary together.
"""

import math
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.media.pictures import Picture, Pixels
from stegokit.parallel import for_each, in_threads, slices

# The lowest grades, for samples that change only as a last resort. Every higher one is texture.
FLAT = 0  # the middle of a 3x3 square of one value, where a change would be a lone speck
NEARLY_FLAT = 1  # the rim of such a square, or clipped to 0 or 255
EDGE = 2  # too near the border or a transparent pixel for a cover model
TEXTURE = 3

_GRADES_AN_OCTAVE, _UNIT_GRADE = 9.6, 64  # of the product of the two kinds of smoothness
_COST_POWER = 1.8  # chosen by trials against detectors, on validation photographs
COSTS = np.exp2(
    _COST_POWER * (_UNIT_GRADE - np.arange(256, dtype=np.float32)) / _GRADES_AN_OCTAVE
)  # by grade

_PROBE = 3  # side of the square that is measured in each cell
_SMALLEST_CELL, _LARGEST_CELL = 4, 24
_CELLS_AT_ONCE = 2**11
_SAMPLES_AT_ONCE = 2**17


def grade_limits(picture: Picture, border: int, threads: int | None) -> Pixels:
    """`FLAT`, `NEARLY_FLAT` or `EDGE` for the samples that are so, and 255 for the rest."""
    pixels = picture.colour
    limits = np.full(pixels.shape, EDGE, np.uint8)
    limits[border:-border, border:-border] = 255
    if picture.alpha is not None:
        limits[~_eroded(np.pad(picture.alpha > 0, border), 2 * border + 1)] = EDGE

    def limit(rows: slice) -> None:
        """`uneven` marks the middles of 3x3 squares that are not flat, in these rows and one beyond."""
        around = pixels.take(np.arange(rows.start - 2, rows.stop + 2), axis=0, mode="clip")
        around = np.concatenate([around[:, :1], around[:, :1], around, around[:, -1:], around[:, -1:]], 1)
        across, down = around[:, 1:] == around[:, :-1], around[1:, 1:-1] == around[:-1, 1:-1]
        across = across[:, 1:] & across[:, :-1]
        uneven = ~(across[:-2] & across[1:-1] & across[2:] & down[:-1] & down[1:])
        is_free = _eroded(uneven, 3) & (pixels[rows] - np.uint8(1) < 254)
        limits[rows] = limits[rows] * is_free.view(np.uint8) | (uneven[1:-1, 1:-1] & ~is_free).view(np.uint8)

    for_each(limit, slices(len(pixels), max(16, _SAMPLES_AT_ONCE // pixels[0].size)), threads)
    return limits


def grades(pixels: Pixels, limits: Pixels, share: float, threads: int | None) -> Pixels:
    """Higher is better. `share` of the samples will be looked up: a smaller one gets larger cells."""
    cell = min(_LARGEST_CELL, max(_SMALLEST_CELL, round(_PROBE / math.sqrt(share))))
    height, width, _ = pixels.shape
    rows, columns = (
        (np.arange(0, length, cell) + cell // 2).clip(2, length - 3) for length in (height, width)
    )

    def measure(strip: slice) -> Floats:
        sizes = np.abs(prediction_errors(_squares(pixels, rows[strip, None], columns[None])))
        return np.asarray(sizes.sum((2, 3), np.uint16) / np.float32(4 * _PROBE**2))

    strips = slices(len(rows), max(1, _CELLS_AT_ONCE // len(columns)))
    roughness = np.concatenate(list(in_threads(measure, strips, threads)), axis=2)
    # A cell is cheap only if all those around it are rough.
    own, between = _blurred(1 / (roughness + np.float32(0.125)), 2 if cell < 6 else 1)
    by_cell = _UNIT_GRADE - np.float32(_GRADES_AN_OCTAVE) * np.log2(own * between)
    by_cell = np.moveaxis(by_cell.clip(TEXTURE, 255).astype(np.uint8), 0, -1)
    by_sample: Pixels = np.repeat(np.repeat(by_cell, cell, 1)[:, :width], cell, 0)[:height]
    return np.minimum(by_sample, limits, out=by_sample)


def prediction_errors(squares: NDArray[np.int16]) -> NDArray[np.int16]:
    """Four times each inner sample's excess over a linear prediction: alone, and less the other colours'.

    The first axes of `squares` are channel, row and column. The result puts the two kinds before them.
    """
    down = squares[:, :-2] + squares[:, 2:] - 2 * squares[:, 1:-1]
    own = down[:, :, :-2] + down[:, :, 2:] - 2 * down[:, :, 1:-1]
    return np.stack([own, own if len(own) == 1 else (3 * own - own.sum(0, np.int16)) >> 1])


def _squares(pixels: Pixels, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[np.int16]:
    height, width, channels = pixels.shape
    near = np.arange(_PROBE + 2) - _PROBE // 2 - 1
    starts = np.add.outer(near, rows).clip(0, height - 1)[:, None] * width
    squares = pixels.reshape(-1, channels).take(
        starts + np.add.outer(near, columns).clip(0, width - 1), axis=0
    )
    return np.ascontiguousarray(np.moveaxis(squares, -1, 0), np.int16)


def _eroded(mask: NDArray[np.bool_], side: int) -> NDArray[np.bool_]:
    """Whether all of each square of this side is set."""
    height, width = (length - side + 1 for length in mask.shape[:2])
    down = reduce(np.logical_and, (mask[top : top + height] for top in range(side)))
    return reduce(np.logical_and, (down[:, left : left + width] for left in range(side)))


def _blurred(cells: Floats, reach: int) -> Floats:
    """The mean of the square around each cell. Any padding but wrapping would draw changes to the border."""
    side, (height, width) = 2 * reach + 1, cells.shape[2:]
    padded = np.pad(cells, ((0, 0), (0, 0), (reach, reach), (reach, reach)), "wrap")
    down: Any = sum(padded[:, :, top : top + height] for top in range(side))
    return np.asarray(sum(down[..., left : left + width] for left in range(side)) / np.float32(side**2))
