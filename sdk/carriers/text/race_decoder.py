"""The race code's decoder. It runs no network, so any writer on any engine may have made the text."""

from collections.abc import Iterator
from itertools import accumulate, count
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, modes

from stegokit.carriers.text import posterior_matching as pm
from stegokit.carriers.text.cdf_tables import START_PADDING, CdfTable, Register, load_cdf_model
from stegokit.carriers.text.frame import MAX_HEADER_BITS, VERSION, VERSION_BITS, Header, unseal
from stegokit.carriers.text.units import SENTENCE_ENDS, UNIT_BYTES, LazyUnits, unit_blocks
from stegokit.crypto.keys import Key

_GAIN_MARGIN = 64  # bits by which the summed gain may fall short of what a segment delivered


class _Segment(NamedTuple):
    units: list[str]
    states: bytes
    positions: list[int]
    cdfs: list[CdfTable]


class RaceDecoder:
    """Decodes a text that starts at its first unit. It loads only the segments that a header calls for."""

    def __init__(self, units: LazyUnits, key: Key, register: Register) -> None:
        self._units, self._key, self._tables = units, key, load_cdf_model(register)
        self._cipher = Cipher(pm.chain_cipher(key, register), modes.CBC(bytes(UNIT_BYTES))).encryptor()
        self._segments: list[_Segment] = []
        self._walked: dict[int, list[int]] = {}

    def read(self, *, ends: int = 0, only_opening: int | None = None) -> bytes | None:
        """Try each length of opening.

        Text added below sometimes spoils the frame's last bits. To undo that, cut the text off at the `ends`
        sentence ends nearest to where the frame should be complete.
        """
        points, shift = self._points(0), pm.POINT_BITS - VERSION_BITS
        openings = [only_opening] if only_opening else range(1, len(points))
        for opening in (each for each in openings if points[each] >> shift == VERSION):
            header = Header.read(points[opening] >> pm.POINT_BITS - MAX_HEADER_BITS)
            if header is None:
                continue
            nonce = self._segments[0].states[(opening - 1) * UNIT_BYTES : opening * UNIT_BYTES]
            for bits in self._readings(opening, header.frame_bits, ends):
                if (message := unseal(header, bits, self._key, nonce)) is not None:
                    return message
        return None

    def _readings(self, opening: int, size: int, ends: int) -> Iterator[str]:
        """The frame's bits, for each place where it might end."""
        confirmed: list[str] = []
        missing, pending = size, ""
        for number in count():
            first = 0 if number else opening
            if missing <= 0 or not self._segment(number).units:
                return
            point = self._points(number)[first]
            kept, carried = _split(point, pending)
            if missing <= len(pending) + pm.SEGMENT_BITS:
                for each in self._cut_points(number, first, missing - len(kept), ends) if ends else (point,):
                    yield "".join([*confirmed, *_split(each, pending)])
            confirmed.append(kept)
            missing, pending = missing - len(kept), carried

    def _cut_points(self, number: int, first: int, needed: int, ends: int) -> Iterator[int]:
        """The point before unit `first` if the text ended at each of the likeliest sentence ends."""
        units, _, positions, cdfs = self._segment(number)
        points = [*self._points(number), pm.to_point("")]
        gains = list(accumulate(map(pm.gain, points[first + 1 :], cdfs[first:])))
        misses = [
            (abs(gain - needed), end)
            for end, gain in enumerate(gains, first + 1)
            if units[end - 1] in SENTENCE_ENDS
        ]
        # Text below can also spoil the count of a very short last segment, and with it `needed`.
        earliest = misses[: ends // 3] if number else []
        nearest = sorted(misses)[:ends] if needed <= max(gains) + _GAIN_MARGIN else []
        for end in {end for _, end in earliest + nearest}:
            yield pm.walk_back(positions[first:end], cdfs[first:end])[0]

    def _points(self, number: int) -> list[int]:
        if number not in self._walked:
            segment = self._segment(number)
            points = pm.walk_back(segment.positions, segment.cdfs)
            self._walked = {0: self._walked[0]} if 0 in self._walked else {}  # each list takes 150 kB
            self._walked[number] = points
        return self._walked[number]

    def _segment(self, number: int) -> _Segment:
        while len(self._segments) <= number:
            first = len(self._segments) * pm.SEGMENT_UNITS
            units = self._units.between(first, first + pm.SEGMENT_UNITS)
            context = self._segments[-1].units[-2:] if first else START_PADDING
            states = self._cipher.update(unit_blocks(units))
            positions = np.frombuffer(states, "<u4")[::4].tolist()
            cdfs = self._tables.predict([*context, *units])
            self._segments.append(_Segment(units, states, positions, cdfs))
        return self._segments[number]


def _split(point: int, pending: str) -> tuple[str, str]:
    """The previous segment's `pending` bits that this segment's count confirms, and this one's own bits."""
    bits = pm.leading_bits(point)
    if not pending:
        return "", bits[: pm.SEGMENT_BITS]
    return pending[: int(bits[: pm.COUNT_BITS], 2)], bits[pm.COUNT_BITS : pm.COUNT_BITS + pm.SEGMENT_BITS]
