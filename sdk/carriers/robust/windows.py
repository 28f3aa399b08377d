"""Spectra of part of a picture. A short message lives in the centre, so that an edge can be cropped off."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.carriers.robust.spectrum import dct_basis, dct_matrix

Span = tuple[float, float]  # start and end, as fractions of the picture's height or width

MARGIN = 0.11
CENTRE_BYTES = 64  # the longest message that goes in the centre
WINDOW_FREQUENCIES = 72  # on each axis: enough for the band of such a message at any code rate


@dataclass(frozen=True)
class Window:
    """A rectangle within a picture."""

    down: Span
    across: Span

    @property
    def area(self) -> float:
        return (self.down[1] - self.down[0]) * (self.across[1] - self.across[0])

    def read(self, spectrum: Floats) -> Floats:
        """This part's spectrum, from the whole picture's."""
        return spectrum if self == WHOLE else _resample(spectrum, self.down, self.across, crop_matrix)

    def write(self, change: Floats) -> Floats:
        """Map a change to the whole picture's spectrum. It extends past this part, leaving no edge."""
        return change if self == WHOLE else _resample(change, self.down, self.across, _extend_matrix)


WHOLE = Window((0, 1), (0, 1))
CENTRE = Window((MARGIN, 1 - MARGIN), (MARGIN, 1 - MARGIN))


class Crop(NamedTuple):
    """The edges that a crop takes, equally, along one axis."""

    vertical: bool
    from_start: int
    from_end: int


CROPS = [Crop(vertical, *ends) for vertical in (True, False) for ends in ((1, 0), (0, 1), (1, 1))]


def centre_after(crop: Crop, fraction: float) -> Window:
    """Where the centre is once that fraction of the picture has gone from each cropped edge."""
    start, length = crop.from_start * fraction, 1 - (crop.from_start + crop.from_end) * fraction
    span = ((MARGIN - start) / length, (1 - MARGIN - start) / length)
    return Window(span, CENTRE.across) if crop.vertical else Window(CENTRE.down, span)


def _resample(spectrum: Floats, down: Span, across: Span, matrix: Callable[[int, Span], Floats]) -> Floats:
    rows, columns = matrix(len(spectrum), down), matrix(len(spectrum), across)
    result = np.zeros_like(spectrum)
    result[: len(rows), : len(columns)] = rows @ spectrum[: rows.shape[1], : columns.shape[1]] @ columns.T
    return result


@lru_cache(maxsize=32)
def crop_matrix(side: int, span: Span) -> Floats:
    """The matrix from a 1-D spectrum to the low frequencies of a span of it."""
    positions = span[0] + (span[1] - span[0]) * (np.arange(side) + 0.5) / side
    return _resampling_matrix(WINDOW_FREQUENCIES, side, positions)


def _extend_matrix(side: int, span: Span) -> Floats:
    positions = ((np.arange(side) + 0.5) / side - span[0]) / (span[1] - span[0])
    return _resampling_matrix(side, WINDOW_FREQUENCIES, positions)


def _resampling_matrix(to_count: int, from_count: int, positions: NDArray[np.float64]) -> Floats:
    """The matrix from a 1-D spectrum to that of the signal resampled at `positions`, in FP32 for speed."""
    values = dct_basis(from_count, positions.astype(np.float32))
    return np.asarray(dct_matrix(to_count, len(positions)) @ values.T / len(positions), np.float32)
