"""The spatial rich model (Fridrich and Kodovský, 2012): 34,671 co-occurrence features of noise residuals.

A colour picture's three channels are counted into the same histograms.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from stegokit.media.pictures import Pixels

_LIMIT = 2  # quantised residuals run from -2 to 2
_BINS = 5**4
# Anticlockwise from the right, as (down, across). A quarter turn adds two to an index.
_RING = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
_SQUARE_3 = -np.outer((1, -2, 1), (1, -2, 1))
_SQUARE_5 = np.array(
    [[-1, 2, -2, 2, -1], [2, -6, 8, -6, 2], [-2, 8, -12, 8, -2], [2, -6, 8, -6, 2], [-1, 2, -2, 2, -1]]
)

Kernel = NDArray[np.int64]
Scan = tuple[frozenset[int], bool]  # the residuals whose min and max are counted, and whether along rows


class _Family(NamedTuple):
    """A class of residuals. Each of `groups` shares one histogram with its rotations and reflections."""

    kernels: Sequence[Kernel]  # evenly round the ring, or half the ring if opposite ones are the same
    steps: tuple[float, ...]  # of quantisation
    groups: tuple[tuple[int, ...], ...]  # indices of the kernels that a min-max residual combines
    turn: int  # kernels to a quarter turn


def _along(taps: Sequence[int], first: int, directions: int) -> list[Kernel]:
    reach = first + len(taps) - 1
    kernels = np.zeros((directions, 2 * reach + 1, 2 * reach + 1), np.int64)
    for kernel, (down, across) in zip(kernels, _RING, strict=False):
        for distance, tap in enumerate(taps, first):
            kernel[reach + distance * down, reach + distance * across] = tap
    return list(kernels)


def _edges(square: Kernel) -> list[Kernel]:
    right = square * (np.arange(len(square)) >= len(square) // 2)
    return [np.rot90(right, turns) for turns in range(4)]


_STEPS = (1, 1.5, 2)
_ODD_GROUPS = ((0,), (0, 4), (0, 2), (0, 2, 4), (0, 2, 4, 6), (0, 1, 2), (0, 1, 2, 3), (7, 0, 1, 2, 3))
_FAMILIES = (
    _Family(_along((-1, 1), 0, 8), (1, 2), _ODD_GROUPS, 2),
    _Family(_along((1, -2, 1), -1, 4), _STEPS, ((0,), (0, 2), (0, 1, 2, 3), (0, 1, 2), (0, 1)), 2),
    _Family(_along((1, -3, 3, -1), -1, 8), _STEPS, _ODD_GROUPS, 2),
    *(
        _Family(_edges(each), _STEPS, ((0,), (0, 1), (0, 2), (0, 1, 2, 3)), 1)
        for each in (_SQUARE_3, _SQUARE_5)
    ),
    *(_Family([each], _STEPS, ((0,),), 0) for each in (_SQUARE_3, _SQUARE_5)),
)


def srm_features(pixels: Pixels) -> NDArray[np.float32]:
    return np.concatenate(list(submodels(pixels)), dtype=np.float32)


def submodels(pixels: Pixels) -> Iterator[NDArray[np.float64]]:
    """Each histogram, symmetrised and summing to one."""
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.int16)
    for family in _FAMILIES:
        residuals = np.stack([_filter(planes, kernel) for kernel in family.kernels])
        centre = -family.kernels[0][(len(family.kernels[0]) // 2,) * 2]
        for step in family.steps:
            # Rounds halves away from zero, and shifts to run from 0 to 4.
            edges = [np.int16(np.ceil(centre * step * (level + 0.5))) for level in range(_LIMIT)]
            levels = np.add.reduce(
                [(residuals >= edge).view(np.uint8) + (residuals > -edge) for edge in edges], dtype=np.uint8
            )
            for scans in _orbits(family.groups, len(family.kernels), family.turn):
                counts = np.zeros(_BINS, np.uint32)
                for members, along_rows in scans:
                    _count(levels, np.array(sorted(members)), along_rows, counts)
                yield np.bincount(_classes(len(members) == 1), counts) / counts.sum()


def _filter(planes: NDArray[np.int16], kernel: Kernel) -> NDArray[np.int16]:
    height, width = (length - len(kernel) + 1 for length in planes.shape[1:])
    total = np.zeros((len(planes), height, width), np.int16)
    for top, left in np.argwhere(kernel):
        total += np.int16(kernel[top, left]) * planes[:, top : top + height, left : left + width]
    return total


@cache
def _orbits(groups: tuple[tuple[int, ...], ...], kernels: int, turn: int) -> list[frozenset[Scan]]:
    orbits = (
        frozenset(
            (frozenset((sign * k + turns * turn) % kernels for k in group), along_rows ^ bool(turns % 2))
            for turns in range(4)
            for sign in (1, -1)
        )
        for group in groups
        for along_rows in (True, False)
    )
    return list(dict.fromkeys(orbits))


@cache
def _classes(sign_is_symmetric: bool) -> NDArray[np.intp]:
    """Bins that read the same backwards are merged, and for a plain residual also those of opposite sign."""
    bins = np.arange(_BINS).reshape((5,) * 4)
    least = np.minimum(bins, bins.T).ravel()
    return np.unique(np.minimum(least, least[::-1]) if sign_is_symmetric else least, return_inverse=True)[1]


@numba.njit(nogil=True)
def _count(levels: NDArray[Any], members: NDArray[Any], along_rows: bool, counts: NDArray[Any]) -> None:
    """Count co-occurrences of four in the members' min and negated max. NumPy is five times slower."""
    _, channels, height, width = levels.shape
    gap = 1 if along_rows else width
    rows, columns = (height, width - 3) if along_rows else (height - 3, width)
    extreme, codes = np.empty(height * width, np.uint8), np.empty(height * width - 3 * gap, np.uint16)
    for channel in range(channels):
        for negated in range(min(2, len(members))):
            extreme[:] = 4
            for member in members:
                plane = levels[member, channel].reshape(-1)
                for i in range(len(plane)):
                    extreme[i] = min(extreme[i], np.uint8(4 - plane[i]) if negated else plane[i])
            second, third, fourth = extreme[gap:], extreme[2 * gap :], extreme[3 * gap :]
            for i in range(len(codes)):
                codes[i] = 125 * extreme[i] + 25 * second[i] + 5 * third[i] + fourth[i]
            for row in range(rows):
                for code in codes[row * width : row * width + columns]:
                    counts[code] += 1
