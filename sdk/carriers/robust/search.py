"""Finding where a picture may hold a header: in which orientation, after which crop, and at which step.

There are about 100,000 combinations, so the search has two stages. The first counts, in 8-bit arithmetic, the
header values that lie near their lattice. The second weighs the best few hundred combinations against the
header's parity checks, without which the faintest headers that decode would be lost among chance fits.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from stegokit.arrays import Floats
from stegokit.caching import cached_property
from stegokit.carriers.robust import qim
from stegokit.carriers.robust.bands import HEADER_STEP, HEADER_VALUES, HeaderBand, RobustSettings
from stegokit.carriers.robust.orientation import ORIENTATIONS, Orientation
from stegokit.carriers.robust.windows import CENTRE, CROPS, MARGIN, WHOLE, Window, centre_after, crop_matrix

_HEADER_FREQUENCIES = 46  # on each axis: the header uses none above
_CHEBYSHEV_TERMS = 16  # enough to give a header value at any crop to about 2% of a step
_MAX_CROPS = 125  # sizes of crop tried for each edge
_CROPS_PER_DEVIATION = 1.9
_SCALE_SPACING = 1.2  # in standard deviations of the peak that a header makes
_SHORTLIST = 512  # combinations that reach the second stage
_MIN_EVIDENCE = 9.0  # ln of a likelihood ratio
_MAX_CANDIDATES = 3
_MIRROR_SIGNS = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]).astype(np.float32)  # by mirror and parity


@dataclass(frozen=True)
class Candidate:
    """A place that probably holds a header. The true window and step are near those given."""

    orientation: Orientation
    windows: list[Window]  # in the picture as received
    steps: Floats  # of the body


class HeaderSearch:
    """Searches one picture under any number of keys. What does not depend on the key is worked out once."""

    def __init__(self, settings: RobustSettings, spectrum: Floats) -> None:
        self._settings, self._spectrum = settings, spectrum
        self._down, self._across = np.divmod(settings.band(0), settings.side)

    def uncropped(self, header: HeaderBand) -> Iterator[Candidate]:
        """Candidates in a picture that was not cropped, likeliest first."""
        values = self._rotated(self._uncropped_spectra, header).transpose(1, 0, 2).reshape(HEADER_VALUES, -1)
        scales = _scales(_deviation(values), *self._settings.step_range, fineness=2)
        for column, steps in _likeliest([values], header, scales, _SHORTLIST // 4, group=2):
            yield Candidate(ORIENTATIONS[column // 2], [(WHOLE, CENTRE)[column % 2]], steps)

    def cropped(self, header: HeaderBand) -> Iterator[Candidate]:
        """Candidates for the centre window after each of `CROPS`, likeliest first."""
        series = self._rotated(self._crop_series, header)
        deviation = _deviation(self._uncropped_spectra[self._down, self._across, 1])
        # A small error in the crop moves each value in proportion to the values' size.
        count = min(_MAX_CROPS, math.ceil(_CROPS_PER_DEVIATION * deviation))
        spacing = MARGIN / count
        fractions = spacing * (np.arange(count) + 0.5)
        terms = chebyshev.chebvander(2 * fractions / MARGIN - 1, _CHEBYSHEV_TERMS - 1).T.astype(np.float32)
        # Half of the crops at a time fit the processor's cache.
        blocks = (
            (half.reshape(-1, _CHEBYSHEV_TERMS) @ terms).reshape(HEADER_VALUES, -1)
            for oriented in series
            for half in np.split(oriented, 2, axis=1)
        )
        scales = _scales(deviation, *self._settings.cropped_step_range)
        shortlist = _SHORTLIST // (2 * len(ORIENTATIONS))
        for column, steps in _likeliest(blocks, header, scales, shortlist, group=len(CROPS) * count):
            orientation, crop, size = np.unravel_index(column, (len(ORIENTATIONS), len(CROPS), count))
            nearby = fractions[size] + spacing * np.linspace(-1, 1, 17)
            yield Candidate(
                ORIENTATIONS[orientation], [centre_after(CROPS[crop], each) for each in nearby], steps
            )

    @cached_property
    def _uncropped_spectra(self) -> Floats:
        low = np.s_[:_HEADER_FREQUENCIES, :_HEADER_FREQUENCIES]
        return np.dstack([window.read(self._spectrum)[low] for window in (WHOLE, CENTRE)])

    @cached_property
    def _crop_series(self) -> Floats:
        """Chebyshev series, in the crop's size, of the centre's spectrum: by frequency, crop and term."""
        side, count = len(self._spectrum), _HEADER_FREQUENCIES
        centre, series = crop_matrix(side, CENTRE.down)[:count], _crop_matrix_series(side)
        down = (series @ (self._spectrum @ centre.T)).reshape(-1, count, count).transpose(1, 2, 0)
        across = (series @ (centre @ self._spectrum).T).reshape(-1, count, count).transpose(2, 1, 0)
        return np.dstack([down, across])

    def _rotated(self, spectra: Floats, header: HeaderBand) -> Floats:
        """Each spectrum's header values under the keyed transform: by orientation, value and spectrum.

        A mirror only negates odd frequencies. So each of the four classes of odd and even frequencies is
        transformed once, and the four mirror images are signed sums of those.
        """
        parity = 2 * (self._down % 2) + self._across % 2
        values = np.stack([spectra[self._down, self._across], spectra[self._across, self._down]])
        parts = np.stack(
            [header.matrix[parity == each].T @ values[:, parity == each] for each in range(4)], 1
        )
        return np.asarray(_MIRROR_SIGNS @ parts.reshape(2, 4, -1)).reshape(8, HEADER_VALUES, -1)


@dataclass(frozen=True)
class _Scales:
    """Reciprocals of the header's step: `spacing` times each of `multiples`."""

    spacing: float
    multiples: range


def _deviation(values: Floats) -> float:
    return max(15.0, float(values.std()))  # a flat picture still needs a grid of some density


def _scales(deviation: float, min_step: float, max_step: float, fineness: int = 1) -> _Scales:
    spacing = _SCALE_SPACING / (4 * math.pi * deviation * fineness)
    first, last = (round(1 / (HEADER_STEP * step * spacing)) for step in (max_step, min_step))
    return _Scales(spacing, range(max(1, first), last + 1))


def _likeliest(
    blocks: Iterable[Floats], header: HeaderBand, scales: _Scales, shortlist: int, group: int
) -> Iterator[tuple[int, Floats]]:
    """Yield each likely column's index among all blocks, and steps to try. A `group` gives one at most."""
    columns, multiples, scaled = [], [], []
    for number, values in enumerate(blocks):
        hits = qim.count_hits(values, header.dither, scales.spacing, scales.multiples)
        top = np.argsort(hits.ravel(), kind="stable")[-shortlist:]  # a radix sort
        row, column = np.divmod(top, values.shape[1])
        columns.append(number * values.shape[1] + column)
        multiples.append(scales.multiples.start + row)
        scaled.append(values[:, column] * (multiples[-1] * scales.spacing).astype(np.float32))
    column, multiple = np.concatenate(columns), np.concatenate(multiples)
    evidence = header.evidence(np.hstack(scaled))
    for _ in range(_MAX_CANDIDATES):
        if evidence[best := evidence.argmax()] < _MIN_EVIDENCE:
            return
        nearby = (multiple[best] + np.linspace(-0.9, 0.9, 17)) * scales.spacing
        yield int(column[best]), (1 / (HEADER_STEP * nearby)).astype(np.float32)
        evidence[column // group == column[best] // group] = -np.inf


@cache
def _crop_matrix_series(side: int) -> Floats:
    """Chebyshev coefficients of `crop_matrix` in the crop's size, stacked by vertical crop and term."""
    nodes = chebyshev.chebpts1(_CHEBYSHEV_TERMS)
    matrices = [
        [
            crop_matrix(side, centre_after(crop, MARGIN * (node + 1) / 2).down)[:_HEADER_FREQUENCIES]
            for node in nodes
        ]
        for crop in CROPS
        if crop.vertical
    ]
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, _CHEBYSHEV_TERMS - 1)).astype(np.float32)
    return np.asarray(
        to_series @ np.reshape(matrices, (-1, _CHEBYSHEV_TERMS, _HEADER_FREQUENCIES * side))
    ).reshape(-1, side)
