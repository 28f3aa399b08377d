"""Finding and reading a robust message in a received picture's spectrum."""

import math
from collections.abc import Sequence

import numpy as np

from stegokit.arrays import Bits, Floats
from stegokit.carriers.robust.bands import CARRIER, HEADER_VALUES, BodyBand, HeaderBand, RobustSettings
from stegokit.carriers.robust.windows import (
    CENTRE,
    CENTRE_BYTES,
    WHOLE,
    Window,
    find_cropped_centre,
    read_band,
)
from stegokit.crypto.frames import TAG_BYTES, Frame, message_room
from stegokit.errors import NoMessageError

_CHANCE_FIT = 0.1  # pictures with no header reach about this lattice fit at some step
_RARE_FIT = 0.13  # fewer than 1% of them reach this
_SAFE_FIT = 0.16  # what the sender requires of the header
_INFORMATION_MARGIN = 0.1  # mutual information over the code rate: LDPC's gap to capacity, and a margin


class QimDecoder:
    """Reads one received spectrum under one key."""

    def __init__(
        self, settings: RobustSettings, header: HeaderBand, spectrum: Floats, size: tuple[int, int]
    ) -> None:
        self._settings, self._header, self._spectrum, self._size = settings, header, spectrum, size
        self._header_band = settings.band(0)
        self._steps: dict[Window, tuple[float, float]] = {}

    def read(self) -> bytes:
        """Return the message in an uncropped picture, or raise `NoMessageError`."""
        return self._read(self._likeliest_window())

    def has_header(self, *, search_crops: bool) -> bool:
        """Whether a header decodes. To save time, one with a poor lattice fit is not tried."""
        return self._opens(self._likeliest_window(), _RARE_FIT) or (
            search_crops and self._opens(find_cropped_centre(self._best_of), _SAFE_FIT)
        )

    def read_cropped(self) -> bytes:
        """Search for a crop, and return the message or raise `NoMessageError`."""
        return self._read(find_cropped_centre(self._best_of))

    def margin_deficit(self, window: Window, frame: Frame, bits: Bits) -> float:
        """The sender's self-check: positive if the header's fit or the body's LLRs lack a safety margin."""
        step, fit = self._find_step(window)
        if fit < _SAFE_FIT:
            return _SAFE_FIT - fit
        llrs = self._llrs(window, frame, step)
        information = 1 - float(np.logaddexp(0, np.where(bits, llrs, -llrs)).mean()) / math.log(2)
        return 8 * frame.body_bytes / len(bits) + _INFORMATION_MARGIN - information

    def _likeliest_window(self) -> Window:
        return max((WHOLE, CENTRE), key=lambda window: self._find_step(window)[1])

    def _read(self, window: Window) -> bytes:
        frame, step = self._open(window)
        return frame.decode(self._llrs(window, frame, step))

    def _opens(self, window: Window, min_fit: float) -> bool:
        try:
            self._open(window, min_fit)
        except NoMessageError:
            return False
        return True

    def _open(self, window: Window, min_fit: float = _CHANCE_FIT) -> tuple[Frame, float]:
        step, fit = self._find_step(window)
        if fit < min_fit:
            raise NoMessageError
        header = self._header.read(self._header_values(window), step)
        room = message_room(self._settings.coefficients, self._settings.code_rate)
        return Frame.read(self._header.key, CARRIER, header, room), step

    def _header_values(self, window: Window) -> Floats:
        return window.read(self._spectrum).ravel()[self._header_band]

    def _find_step(self, window: Window) -> tuple[float, float]:
        if window not in self._steps:
            self._steps[window] = self._header.find_step(
                self._header_values(window), *self._settings.step_range
            )
        return self._steps[window]

    def _best_of(self, windows: Sequence[Window]) -> int:
        settings = self._settings
        # Only short messages are in the centre, and their large steps leave less to search.
        min_step = 0.85 * settings.step(round(8 * (CENTRE_BYTES + TAG_BYTES) / settings.code_rate))
        rows = read_band(self._spectrum, windows, self._header_band)
        return self._header.best_row(rows, min_step, settings.step_range[1])

    def _llrs(self, window: Window, frame: Frame, step: float) -> Floats:
        count = self._settings.body_values(frame)
        band = self._settings.band(count)
        down, across = np.divmod(band, self._settings.side)
        squares = (across / self._size[0]) ** 2 + (down / self._size[1]) ** 2
        frequencies = (squares[HEADER_VALUES:] - squares[:HEADER_VALUES].mean()) / squares.max()
        values = window.read(self._spectrum).ravel()[band[HEADER_VALUES:]]
        return BodyBand(frame, count).llrs(values, step, frequencies.astype(np.float32))
