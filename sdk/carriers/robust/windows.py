"""Spectra of part of a picture. A short message lives in the centre, so that an edge can be cropped off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.carriers.robust.spectrum import cosines, waves

Span = tuple[float, float]  # start and end, as shares of the picture's height or width

MARGIN = 0.11
CENTRE_BYTES = 64  # the longest message that goes in the centre
WINDOW_FREQUENCIES = 72  # on each axis: enough for the band of such a message at any code rate
_CROPS_TRIED = 125  # for each edge: close enough that the header still lines up at the nearest


@dataclass(frozen=True)
class Window:
    down: Span
    across: Span

    @property
    def area(self) -> float:
        return (self.down[1] - self.down[0]) * (self.across[1] - self.across[0])

    def read(self, spectrum: Floats) -> Floats:
        """This part's spectrum, from the whole picture's."""
        return spectrum if self == WHOLE else _restretch(spectrum, self.down, self.across, _inwards)

    def write(self, change: Floats) -> Floats:
        """A change to this part as one to the whole picture. Its waves run on, and so leave no edge."""
        return change if self == WHOLE else _restretch(change, self.down, self.across, _outwards)


WHOLE = Window((0, 1), (0, 1))
CENTRE = Window((MARGIN, 1 - MARGIN), (MARGIN, 1 - MARGIN))


def read_band(spectrum: Floats, windows: Sequence[Window], band: NDArray[np.intp]) -> Floats:
    """A few low coefficients of windows that each differ from the centre along one axis."""
    side = len(spectrum)
    down, across = np.divmod(band, side)
    count = 1 + max(down.max(), across.max())
    narrowed = spectrum @ _inwards(side, CENTRE.across)[:count].T
    lowered = _inwards(side, CENTRE.down)[:count] @ spectrum

    def corner(window: Window) -> Floats:
        if window.across == CENTRE.across:
            return _inwards(side, window.down)[:count] @ narrowed
        return lowered @ _inwards(side, window.across)[:count].T

    return np.stack([corner(window).take(down * count + across) for window in windows])


def find_cropped_centre(best_of: Callable[[Sequence[Window]], int]) -> Window:
    """Where the centre fits best after a crop of one edge, or an equal crop of two opposite edges."""
    edges = [(vertical, *ends) for vertical in (True, False) for ends in ((1, 0), (0, 1), (1, 1))]
    spacing = MARGIN / _CROPS_TRIED
    coarse = [(edge, spacing * number) for edge in edges for number in range(1, _CROPS_TRIED + 1)]
    edge, share = coarse[best_of([_centre_after(*crop) for crop in coarse])]
    fine = [_centre_after(edge, share + spacing * nudge) for nudge in np.linspace(-1, 1, 17)]
    return fine[best_of(fine)]


def _centre_after(edge: tuple[bool, int, int], share: float) -> Window:
    vertical, from_start, from_end = edge
    start, length = from_start * share, 1 - (from_start + from_end) * share
    span = ((MARGIN - start) / length, (1 - MARGIN - start) / length)
    return Window(span, CENTRE.across) if vertical else Window(CENTRE.down, span)


def _restretch(spectrum: Floats, down: Span, across: Span, matrix: Callable[[int, Span], Floats]) -> Floats:
    rows, columns = matrix(len(spectrum), down), matrix(len(spectrum), across)
    result = np.zeros_like(spectrum)
    result[: len(rows), : len(columns)] = rows @ spectrum[: rows.shape[1], : columns.shape[1]] @ columns.T
    return result


@lru_cache(maxsize=512)
def _inwards(side: int, span: Span) -> Floats:
    places = span[0] + (span[1] - span[0]) * (np.arange(side) + 0.5) / side
    return _resampling(WINDOW_FREQUENCIES, side, places)


def _outwards(side: int, span: Span) -> Floats:
    places = ((np.arange(side) + 0.5) / side - span[0]) / (span[1] - span[0])
    return _resampling(side, WINDOW_FREQUENCIES, places)


def _resampling(to_count: int, from_count: int, places: NDArray[np.float64]) -> Floats:
    """From a spectrum to that of its values at `places`. Single precision makes the crop search quick."""
    values = waves(from_count, places.astype(np.float32))
    return np.asarray(cosines(to_count, len(places)) @ values.T / len(places), np.float32)
