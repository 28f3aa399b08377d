"""Reading a robust message from a received picture."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from stegokit.arrays import Bits, Floats
from stegokit.carriers.robust import spectrum
from stegokit.carriers.robust.bands import HEADER_STEP, HEADER_VALUES, BodyBand, HeaderBand, RobustSettings
from stegokit.carriers.robust.orientation import UPRIGHT, Orientation
from stegokit.carriers.robust.search import Candidate, HeaderSearch
from stegokit.carriers.robust.windows import Window
from stegokit.errors import NoMessageError
from stegokit.media.pictures import Pixels

_MIN_EVIDENCE = 12.0  # below this a header never decodes, and trying takes longer than the whole search
_SAFE_FIT = 0.16  # the lattice fit that the sender requires of the header
_INFORMATION_MARGIN = 0.1  # mutual information over the code rate: LDPC's gap to capacity, and a margin


@dataclass(frozen=True)
class Location:
    """Where the lattice is in a received picture, and the body's step there."""

    orientation: Orientation
    window: Window
    step: float


class QimDecoder:
    """Reads one picture under any number of keys, and repeats no work that is the same for all of them.

    `correct` is the decoder network: it takes a spectrum, and returns what to add to it.
    """

    def __init__(self, settings: RobustSettings, pixels: Pixels, correct: Callable[[Floats], Floats]) -> None:
        self._settings, self._correct, self._shape = settings, correct, pixels.shape
        self._spectrum = spectrum.analyse(pixels, settings.side, unclip=True)
        self._corrected: dict[Orientation, Floats] = {}
        # The network does nearly as well on a turned picture, so one run serves the whole search.
        self._search = HeaderSearch(settings, self._corrected_as(UPRIGHT))

    def headers(self, header: HeaderBand, *, cropped: bool) -> Iterator[tuple[bytes, Location]]:
        """Yield each header block that decodes, still encrypted, and where it is."""
        for candidate in self._search.cropped(header) if cropped else self._search.uncropped(header):
            with suppress(NoMessageError):
                location = self._refine(header, candidate)
                values = self._values(location.orientation, location.window, 0)
                yield header.read(values, location.step), location

    def body_llrs(self, body: BodyBand, location: Location) -> Floats:
        """Return the LLR of each of the body's coded bits."""
        height, width, _ = self._shape
        if location.orientation.transposed:
            height, width = width, height
        down, across = np.divmod(self._settings.band(body.count), self._settings.side)
        squares = (across / width) ** 2 + (down / height) ** 2
        frequencies = (squares[HEADER_VALUES:] - squares[:HEADER_VALUES].mean()) / squares.max()
        values = self._values(location.orientation, location.window, body.count)[HEADER_VALUES:]
        return body.llrs(values, location.step, frequencies.astype(np.float32))

    def margin_deficit(
        self, header: HeaderBand, body: BodyBand, window: Window, bits: Bits, rate: float
    ) -> float:
        """The sender's self-check: positive if the header's fit or the body's LLRs lack a safety margin."""
        step, fit = header.find_step(self._values(UPRIGHT, window, 0), *self._settings.step_range)
        if fit < _SAFE_FIT:
            return _SAFE_FIT - fit
        llrs = self.body_llrs(body, Location(UPRIGHT, window, step))
        information = 1 - float(np.logaddexp(0, np.where(bits, llrs, -llrs)).mean()) / math.log(2)
        return rate + _INFORMATION_MARGIN - information

    def _refine(self, header: HeaderBand, candidate: Candidate) -> Location:
        """Choose among a candidate's windows and steps on the exact spectrum, or raise `NoMessageError`."""
        values = np.stack([self._values(candidate.orientation, each, 0) for each in candidate.windows])
        scaled = header.rotated(values).T[..., None] / (np.float32(HEADER_STEP) * candidate.steps)
        evidence = header.evidence(scaled.reshape(HEADER_VALUES, -1))
        if evidence.max() < _MIN_EVIDENCE:
            raise NoMessageError
        window, step = divmod(int(evidence.argmax()), len(candidate.steps))
        return Location(candidate.orientation, candidate.windows[window], float(candidate.steps[step]))

    def _values(self, orientation: Orientation, window: Window, body_values: int) -> Floats:
        """The header's coefficients and then the body's, as the sender saw them."""
        upright = orientation.undo(window.read(self._corrected_as(orientation)))
        return upright.ravel()[self._settings.band(body_values)]

    def _corrected_as(self, orientation: Orientation) -> Floats:
        """The received spectrum, corrected by a network that saw it with this orientation undone."""
        if orientation not in self._corrected:
            correction = self._correct(orientation.undo(self._spectrum))
            self._corrected[orientation] = self._spectrum + orientation.apply(correction)
        return self._corrected[orientation]
