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

_CHANCE_FIT = 0.1  # pictures with no header line up about this well at some step
_RARE_FIT = 0.13  # and fewer than one in a hundred this well
_SAFE_FIT = 0.16
_SPARE_INFORMATION = 0.1  # bits a coded bit over the code rate: what LDPC needs, and a margin


class Reception:
    def __init__(
        self, settings: RobustSettings, header: HeaderBand, spectrum: Floats, size: tuple[int, int]
    ) -> None:
        self._settings, self._header, self._spectrum, self._size = settings, header, spectrum, size
        self._header_band = settings.band(0)
        self._steps: dict[Window, tuple[float, float]] = {}

    def read(self) -> bytes:
        return self._read(self._likeliest_window())

    def has_header(self, *, search_crops: bool) -> bool:
        """Quick to say no: it does not try to decode a header that barely lines up."""
        return self._opens(self._likeliest_window(), _RARE_FIT) or (
            search_crops and self._opens(find_cropped_centre(self._best_of), _SAFE_FIT)
        )

    def read_cropped(self) -> bytes:
        return self._read(find_cropped_centre(self._best_of))

    def shortfall(self, window: Window, frame: Frame, bits: Bits) -> float:
        """For the sender: the most that the header's fit, or the information in a body bit, lacks."""
        step, fit = self._find_step(window)
        if fit < _SAFE_FIT:
            return _SAFE_FIT - fit
        soft = self._soft_bits(window, frame, step)
        information = 1 - float(np.logaddexp(0, np.where(bits, soft, -soft)).mean()) / math.log(2)
        return 8 * frame.body_bytes / len(bits) + _SPARE_INFORMATION - information

    def _likeliest_window(self) -> Window:
        return max((WHOLE, CENTRE), key=lambda window: self._find_step(window)[1])

    def _read(self, window: Window) -> bytes:
        frame, step = self._open(window)
        return frame.decode(self._soft_bits(window, frame, step))

    def _opens(self, window: Window, least_fit: float) -> bool:
        try:
            self._open(window, least_fit)
        except NoMessageError:
            return False
        return True

    def _open(self, window: Window, least_fit: float = _CHANCE_FIT) -> tuple[Frame, float]:
        step, fit = self._find_step(window)
        if fit < least_fit:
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
        least = 0.85 * settings.step(round(8 * (CENTRE_BYTES + TAG_BYTES) / settings.code_rate))
        rows = read_band(self._spectrum, windows, self._header_band)
        return self._header.best_row(rows, least, settings.step_range[1])

    def _soft_bits(self, window: Window, frame: Frame, step: float) -> Floats:
        count = self._settings.body_values(frame)
        band = self._settings.band(count)
        down, across = np.divmod(band, self._settings.side)
        squares = (across / self._size[0]) ** 2 + (down / self._size[1]) ** 2
        sharpness = (squares[HEADER_VALUES:] - squares[:HEADER_VALUES].mean()) / squares.max()
        values = window.read(self._spectrum).ravel()[band[HEADER_VALUES:]]
        return BodyBand(frame, count).soft_bits(values, step, sharpness.astype(np.float32))
