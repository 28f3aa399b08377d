"""The race decoder for many possible starts of a text at once.

The cipher chain begins at the carrier's first unit, so each start must be decoded afresh. NumPy does that for
all of them in floating point, which is precise enough to find headers. Only those are decoded exactly.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, modes
from numpy.typing import NDArray

from stegokit.carriers.text import posterior_matching as pm
from stegokit.carriers.text.cdf_tables import BIN_BITS, POSITION_BITS, START_PADDING, Register, load_cdf_model
from stegokit.carriers.text.frame import MAX_HEADER_BITS, VERSION, VERSION_BITS, Header, unseal
from stegokit.carriers.text.race_decoder import RaceDecoder
from stegokit.carriers.text.units import SENTENCE_ENDS, LazyUnits, unit_blocks
from stegokit.crypto.english.coder import MIN_STREAM_BYTES
from stegokit.crypto.keys import Key

_BINS = 2**BIN_BITS
_GAIN_MARGIN = 24  # bits by which the summed gain may differ from what was delivered at the text's end
_COUNT_MARGIN = 64  # the same for a whole segment
_GUARD_BITS = 48  # of precision beyond a frame's length
_ENDS_TRIED = 2
_COUNT_UNITS = 64  # of the second segment: enough to decode its count
_MAX_LONG_READS = 8  # prose seldom needs one, but a repetitive text could ask for hundreds


class Start(NamedTuple):
    """A place where a carrier may begin."""

    at: int  # the index of a unit
    unit: str  # that unit, or its end if something was joined to its front
    max_opening: int


class RaceSearch:
    """Its arrays have a row for each unit from a start on, and a column for each start."""

    def __init__(self, units: LazyUnits, starts: Sequence[Start], key: Key, register: Register) -> None:
        self._units, self._starts, self._key, self._register = units, starts, key, register
        self._head = head = units.between(0, starts[-1].at + pm.SEGMENT_UNITS + _COUNT_UNITS)
        self._long_reads = 0
        self._is_end = np.array([unit in SENTENCE_ENDS for unit in head])
        steps = np.arange(min(len(head), pm.SEGMENT_UNITS + _COUNT_UNITS))
        indices: NDArray[np.intp] = np.add.outer(steps, [start.at for start in starts])
        self._states = self._encrypt(indices.clip(max=len(head) - 1))
        self._positions = self._states.view("<u4")[..., 0]

        # Each start has its own context, so the CDFs of its second and third units are its own too.
        model = load_cdf_model(register)
        self._cdfs = model.predict([*START_PADDING, *head])
        self._own_cdfs = [model.predict([".", unit, *head[at + 1 : at + 3]]) for at, unit, _ in starts]
        rows = np.array([cdf.row for cdf in self._cdfs]).take(indices, mode="clip")
        for column, cdfs in enumerate(self._own_cdfs):
            rows[1 : 1 + len(cdfs), column] = [cdf.row for cdf in cdfs]
        self._points, self._gains = _walk_back(self._positions, rows, indices < len(head), model.edges)

        self._openings: list[list[int]] = [[] for _ in starts]
        synced = np.floor(self._points[: pm.MAX_OPENING + 1] * 2**VERSION_BITS) == VERSION
        synced &= np.arange(len(synced))[:, None] <= [start.max_opening for start in starts]
        for row, column in np.argwhere(synced[1:]).tolist():
            self._openings[column].append(row + 1)

    def read(self, column: int) -> bytes | None:
        """The message of a carrier that begins at this start."""
        for opening in self._openings[column]:
            header = Header.read(int(self._points[opening, column] * 2**MAX_HEADER_BITS))
            if header is None or (header.compressed and header.size < MIN_STREAM_BYTES):
                continue
            length = min(pm.SEGMENT_UNITS, len(self._head) - self._starts[column].at)
            gains = self._gains[opening:length, column].cumsum()
            nonce = self._states[opening - 1, column].tobytes()
            for bits in set(self._readings(column, opening, header.frame_bits, gains)):
                if (message := unseal(header, bits, self._key, nonce)) is not None:
                    return message
            if (message := self._read_long(column, opening, header.frame_bits, gains[-1])) is not None:
                return message
        return None

    def _readings(self, column: int, opening: int, size: int, gains: NDArray[np.float64]) -> Iterator[str]:
        """The bits of a frame within the first segment, for each place where the carrier might end."""
        if size > min(gains[-1] + _GAIN_MARGIN, pm.SEGMENT_BITS):
            return
        # Once the gain is well past the frame's size, what follows no longer matters.
        enough = gains > size + _GAIN_MARGIN
        length = int(enough.argmax()) + 1 if enough[-1] else len(gains)
        first = self._starts[column].at + opening
        ends = self._is_end[first : first + length - 1].nonzero()[0]
        misses = sorted(zip(np.abs(gains[ends] - size).tolist(), (ends + 1).tolist(), strict=True))
        positions = self._positions[opening : opening + length, column].tolist()
        own = self._own_cdfs[column][opening - 1 :]
        cdfs = own + self._cdfs[first + len(own) : first + length]
        for end in [length, *(end for miss, end in misses[:_ENDS_TRIED] if miss < _GAIN_MARGIN)]:
            point = pm.walk_back(positions[:end], cdfs[:end], size + _GUARD_BITS)[0]
            yield f"{point >> _GUARD_BITS:0{size}b}"

    def _read_long(self, column: int, opening: int, size: int, gain: float) -> bytes | None:
        """Hand a frame of several segments to the exact decoder, if the second one's count fits the first."""
        at, unit, _ = self._starts[column]
        delivered = min(gain, pm.SEGMENT_BITS)
        if at + pm.SEGMENT_UNITS >= len(self._head) or not _GAIN_MARGIN < delivered <= size + _GAIN_MARGIN:
            return None
        count = self._points[pm.SEGMENT_UNITS, column] * 2**pm.COUNT_BITS
        # Text below can spoil the count if the frame ends just after the first segment.
        fits = abs(count - delivered) <= _COUNT_MARGIN or size <= delivered + _GAIN_MARGIN
        if not fits or self._long_reads == _MAX_LONG_READS:
            return None
        self._long_reads += 1
        decoder = RaceDecoder(self._units.starting_at(at, unit), self._key, self._register)
        message = decoder.read(only_opening=opening)
        return decoder.read(only_opening=opening, ends=2 * _ENDS_TRIED) if message is None else message

    def _encrypt(self, indices: NDArray[np.intp]) -> NDArray[np.uint64]:
        """CBC down each column, with one call of the cipher for each row."""
        cipher = Cipher(pm.chain_cipher(self._key, self._register), modes.ECB()).encryptor()
        states = np.frombuffer(unit_blocks(self._head), np.uint64).reshape(-1, 2).take(indices, 0)
        states[0].flat = np.frombuffer(unit_blocks([start.unit for start in self._starts]), np.uint64)
        previous = np.zeros_like(states[0])
        for row in states:
            row[:] = np.frombuffer(cipher.update((row ^ previous).tobytes()), np.uint64).reshape(-1, 2)
            previous = row
        return states


def _walk_back(
    positions: NDArray[np.uint32],
    rows: NDArray[np.intp],
    in_text: NDArray[np.bool_],
    edges: NDArray[np.int64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """`pm.walk_back` down each column, on a circle of length 1. Return each unit's point and gain."""
    lefts, widths = edges[:, :-1] / 2**POSITION_BITS, np.diff(edges) / 2**POSITION_BITS
    bin_gains = -np.log2(widths * _BINS)
    points, gains = np.empty(positions.shape), np.empty(positions.shape)
    point = np.full(positions.shape[1], 0.5)
    for step in reversed(range(len(positions))):
        if step == pm.SEGMENT_UNITS - 1:
            point = np.full_like(point, 0.5)
        index = (point * _BINS).astype(np.intp)
        inside, slots = point * _BINS - index, rows[step] * _BINS + index
        point = positions[step] / 2**POSITION_BITS + lefts.take(slots) + inside * widths.take(slots)
        points[step] = point = np.where(in_text[step], point - np.floor(point), 0.5)
        gains[step] = bin_gains.take(slots)
    return points, gains
