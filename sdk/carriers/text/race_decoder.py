"""The race code's decoder. It runs no network, so any writer on any engine may have made the text."""

from collections.abc import Iterator, Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, modes

from stegokit.carriers.text.cdf_tables import START_PADDING, CdfTable, Register, load_cdf_model
from stegokit.carriers.text.frame import MAX_HEADER_BITS, Header, unseal
from stegokit.carriers.text.posterior_matching import (
    COUNT_BITS,
    POINT_BITS,
    SEGMENT_BITS,
    SEGMENT_UNITS,
    chain_cipher,
    leading_bits,
    walk_back,
)
from stegokit.carriers.text.units import SENTENCE_ENDS, UNIT_BYTES, unit_blocks
from stegokit.crypto.keys import Key


class RaceDecoder:
    def __init__(self, units: Sequence[str], key: Key, register: Register) -> None:
        self._units, self._key, self._tables = units, key, load_cdf_model(register)
        cipher = Cipher(chain_cipher(key, register), modes.CBC(bytes(UNIT_BYTES)))
        self._states = cipher.encryptor().update(unit_blocks(units))
        self._positions = np.frombuffer(self._states, "<u4")[::4]
        self._opening = self._walk(0, min(SEGMENT_UNITS, len(units)))

    def read(self, *, every_end: bool) -> bytes | None:
        """Try each start in the first segment.

        Text added below now and then spoils the frame's last bits. `every_end` then finds the true end.
        """
        for start in range(1, len(self._opening)):
            header = Header.read(self._opening[start] >> POINT_BITS - MAX_HEADER_BITS)
            if header is None:
                continue
            nonce = self._states[(start - 1) * UNIT_BYTES : start * UNIT_BYTES]
            for bits in self._readings(start, header.frame_bits, every_end):
                if (message := unseal(header, bits, self._key, nonce)) is not None:
                    return message
        return None

    def _readings(self, start: int, size: int, every_end: bool) -> Iterator[str]:
        """The frame's bits, for each place where it might end."""
        settled: list[str] = []
        missing, unsettled = size, ""
        for boundary in range(0, len(self._units), SEGMENT_UNITS):
            first, last = max(boundary, start), min(boundary + SEGMENT_UNITS, len(self._units))
            whole = self._walk(first, last)[0] if boundary else self._opening[start]
            if missing <= len(unsettled) + SEGMENT_BITS:
                for point in self._cut_short(first, last) if every_end else (whole,):
                    yield "".join([*settled, *self._split(point, unsettled)])
            kept, unsettled = self._split(whole, unsettled)
            settled.append(kept)
            missing -= len(kept)
            if missing <= 0:
                return

    @staticmethod
    def _split(point: int, unsettled: str) -> tuple[str, str]:
        """A later segment first says how many bits of the one before it were right."""
        bits = leading_bits(point)
        if not unsettled:
            return "", bits[:SEGMENT_BITS]
        return unsettled[: int(bits[:COUNT_BITS], 2)], bits[COUNT_BITS : COUNT_BITS + SEGMENT_BITS]

    def _cut_short(self, first: int, last: int) -> Iterator[int]:
        positions, cdfs = self._positions[first:last].tolist(), self._cdfs(first, last)
        for count, unit in enumerate(self._units[first:last], 1):
            if unit in SENTENCE_ENDS:
                yield walk_back(positions[:count], cdfs[:count])[0]

    def _walk(self, first: int, end: int) -> list[int]:
        return walk_back(self._positions[first:end].tolist(), self._cdfs(first, end))

    def _cdfs(self, first: int, end: int) -> list[CdfTable]:
        return self._tables.predict([*START_PADDING[first:], *self._units[max(0, first - 2) : end]])
