"""Spectra of part of a picture. A short message lives in the centre, so that an edge can be cropped off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.carriers.robust.spectrum import dct_basis, dct_matrix

Span = tuple[float, float]  # start and end, as fractions of the picture's height or width

MARGIN = 0.11
CENTRE_BYTES = 64  # the longest message that goes in the centre
WINDOW_FREQUENCIES = 72  # on each axis: enough for the band of such a message at any code rate
_CROPS_TRIED = 125  # for each edge: dense enough that the header still fits its lattice at the nearest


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
        return spectrum if self == WHOLE else _resample(spectrum, self.down, self.across, _crop_matrix)

    def write(self, change: Floats) -> Floats:
        """Map a change to the whole picture's spectrum. It extends past this part, leaving no edge."""
        return change if self == WHOLE else _resample(change, self.down, self.across, _extend_matrix)


WHOLE = Window((0, 1), (0, 1))
CENTRE = Window((MARGIN, 1 - MARGIN), (MARGIN, 1 - MARGIN))


def read_band(spectrum: Floats, windows: Sequence[Window], band: NDArray[np.intp]) -> Floats:
    """A few low coefficients of windows that each differ from the centre along one axis."""
    side = len(spectrum)
    down, across = np.divmod(band, side)
    count = 1 + max(down.max(), across.max())
    narrowed = spectrum @ _crop_matrix(side, CENTRE.across)[:count].T
    lowered = _crop_matrix(side, CENTRE.down)[:count] @ spectrum

    def corner(window: Window) -> Floats:
        if window.across == CENTRE.across:
            return _crop_matrix(side, window.down)[:count] @ narrowed
        return lowered @ _crop_matrix(side, window.across)[:count].T

    return np.stack([corner(window).take(down * count + across) for window in windows])


def find_cropped_centre(best_of: Callable[[Sequence[Window]], int]) -> Window:
    """Where the centre fits best after a crop of one edge, or an equal crop of two opposite edges."""
    edges = [(vertical, *ends) for vertical in (True, False) for ends in ((1, 0), (0, 1), (1, 1))]
    spacing = MARGIN / _CROPS_TRIED
    coarse = [(edge, spacing * number) for edge in edges for number in range(1, _CROPS_TRIED + 1)]
    edge, share = coarse[best_of([_centre_after(*crop) for crop in coarse])]
    fine = [_centre_after(edge, share + spacing * offset) for offset in np.linspace(-1, 1, 17)]
    return fine[best_of(fine)]


def _centre_after(edge: tuple[bool, int, int], share: float) -> Window:
    vertical, from_start, from_end = edge
    start, length = from_start * share, 1 - (from_start + from_end) * share
    span = ((MARGIN - start) / length, (1 - MARGIN - start) / length)
    return Window(span, CENTRE.across) if vertical else Window(CENTRE.down, span)


def _resample(spectrum: Floats, down: Span, across: Span, matrix: Callable[[int, Span], Floats]) -> Floats:
    rows, columns = matrix(len(spectrum), down), matrix(len(spectrum), across)
    result = np.zeros_like(spectrum)
    result[: len(rows), : len(columns)] = rows @ spectrum[: rows.shape[1], : columns.shape[1]] @ columns.T
    return result


@lru_cache(maxsize=512)
def _crop_matrix(side: int, span: Span) -> Floats:
    positions = span[0] + (span[1] - span[0]) * (np.arange(side) + 0.5) / side
    return _resampling_matrix(WINDOW_FREQUENCIES, side, positions)


def _extend_matrix(side: int, span: Span) -> Floats:
    positions = ((np.arange(side) + 0.5) / side - span[0]) / (span[1] - span[0])
    return _resampling_matrix(side, WINDOW_FREQUENCIES, positions)


def _resampling_matrix(to_count: int, from_count: int, positions: NDArray[np.float64]) -> Floats:
    """The matrix from a 1-D spectrum to that of the signal resampled at `positions`, in FP32 for speed."""
    values = dct_basis(from_count, positions.astype(np.float32))
    return np.asarray(dct_matrix(to_count, len(positions)) @ values.T / len(positions), np.float32)
