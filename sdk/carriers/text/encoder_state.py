"""The race encoder's state: the message point after each unit written so far."""

import copy
from math import inf
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, modes
from numpy.typing import NDArray

from stegokit.carriers.text import posterior_matching as pm
from stegokit.carriers.text.cdf_tables import POSITION_BITS, START_PADDING, CdfTable, Register, load_cdf_model
from stegokit.carriers.text.frame import Payload
from stegokit.carriers.text.sampler import StuckError
from stegokit.carriers.text.units import UNIT_BYTES, unit_blocks

Positions = NDArray[np.uint32]
Clocks = NDArray[np.float64]
_MIN_SEGMENT_BITS = 64  # more than a header; a writer that delivers less in a segment is stuck
_GAIN_SLACK = 6  # bits by which the summed gain may underestimate what the receiver decodes
_SPARE_GAIN = 4  # bits past the frame's end that a search still counts, since the gain is an estimate


class Segment(NamedTuple):
    first: int  # the index of its first unit
    bits: str  # the leading bits of its point
    counted: int  # how many of those bits are the previous segment's count
    frame: str
    sent: int  # bits of the frame that earlier segments carried

    @property
    def remaining(self) -> int:
        return len(self.frame) - self.sent

    @property
    def gain_limit(self) -> float:
        """More gain is of no use. Only the last segment has one, so a long text reads alike throughout."""
        return len(self.bits) + _SPARE_GAIN if self.remaining <= pm.SEGMENT_BITS else inf


class Step(NamedTuple):
    unit: str
    state: bytes
    position: int
    cdf: CdfTable
    segment: Segment | None  # None before the nonce is complete, and after the frame is delivered
    point: int = 0
    gain: float = 0  # in this segment
    useful_gain: float = 0  # in the whole text, up to the frame's end


class EncoderState:
    """`push` a unit when it is written, and `pop` it if it turns out to be the start of a longer word."""

    def __init__(self, payload: Payload, register: Register) -> None:
        self._payload, self._tables = payload, load_cdf_model(register)
        self._cipher = Cipher(pm.chain_cipher(payload.key, register), modes.ECB()).encryptor()
        self._steps = [Step(unit, bytes(UNIT_BYTES), 0, CdfTable([], []), None) for unit in START_PADDING]
        self._forgotten = 0  # steps of finished segments, dropped so that a fork stays cheap

    def __len__(self) -> int:
        return self._forgotten + len(self._steps) - 2

    def fork(self) -> "EncoderState":
        twin = copy.copy(self)
        twin._steps = self._steps.copy()
        return twin

    @property
    def useful_gain(self) -> float:
        return self._steps[-1].useful_gain

    @property
    def gain_wanted(self) -> float:
        """The most that further units can add to `useful_gain`."""
        step = self._steps[-1]
        return 0 if step.segment is None else max(0, step.segment.gain_limit - step.gain)

    def clocks(self, blocks: NDArray[np.uint64], back: int = 0) -> tuple[Positions, Clocks]:
        """Each candidate's position, and its clock: an Exp(1) variate that grows with its distance.

        `back=1` is for candidates that would replace the last unit. With no point to send, clocks are NaN.
        """
        step = self._steps[-1 - back]
        keyed = np.frombuffer(step.state * len(blocks), np.uint64) ^ blocks.ravel()
        positions = np.frombuffer(self._cipher.update(keyed.tobytes()), "<u4")[::4].copy()
        if step.segment is None:
            return positions, np.full(len(positions), np.nan)
        remainder = positions - np.uint32(step.point >> pm.POSITION_SHIFT)
        return positions, -np.log((remainder + 0.5) * 2.0**-POSITION_BITS)

    @property
    def racing(self) -> bool:
        return self._steps[-1].segment is not None

    def push(self, unit: str, *, may_start: bool) -> None:
        earlier, last = self._steps[-2:]
        block = int.from_bytes(unit_blocks([unit]), "big") ^ int.from_bytes(last.state, "big")
        state = self._cipher.update(block.to_bytes(UNIT_BYTES, "big"))
        position = int.from_bytes(state[:4], "little")
        (cdf,) = self._tables.predict((earlier.unit, last.unit, unit))
        if last.segment is not None:
            point, gain = pm.step_forward(last.point, position, cdf)
            gain, limit = last.gain + gain, last.segment.gain_limit
            useful = last.useful_gain + min(gain, limit) - min(last.gain, limit)
            self._steps.append(Step(unit, state, position, cdf, last.segment, point, gain, useful))
            if len(self) % pm.SEGMENT_UNITS == 0:
                self._close_segment(last.segment)
            return
        self._steps.append(Step(unit, state, position, cdf, None, useful_gain=last.useful_gain))
        if len(self) <= pm.MAX_OPENING and may_start:
            self._open_segment("", self._payload.seal(state), 0)
        elif len(self) == pm.MAX_OPENING:
            raise StuckError

    def pop(self) -> None:
        self._steps.pop()

    def bits_left(self) -> float:
        """About how much of the frame is missing. It is 0 only if a text that ended here would be read."""
        step = self._steps[-1]
        if step.segment is None:
            return 0 if len(self) > pm.MAX_OPENING else inf
        needed = step.segment.counted + step.segment.remaining
        if step.gain + _GAIN_SLACK < needed:
            return needed - step.gain
        return needed - self._bits_read(step.segment)

    def _bits_read(self, segment: Segment) -> int:
        steps = self._steps[2 + segment.first - self._forgotten :]
        point = pm.walk_back([step.position for step in steps], [step.cdf for step in steps])[0]
        size = len(segment.bits)
        return size - (int(pm.leading_bits(point, size), 2) ^ int(segment.bits, 2)).bit_length()

    def _close_segment(self, segment: Segment) -> None:
        count = self._bits_read(segment) - segment.counted
        del self._steps[: segment.first - self._forgotten]
        self._forgotten = segment.first
        if count == segment.remaining:
            self._steps[-1] = self._steps[-1]._replace(segment=None)
        elif count < _MIN_SEGMENT_BITS:
            raise StuckError
        else:
            self._open_segment(f"{count:0{pm.COUNT_BITS}b}", segment.frame, segment.sent + count)

    def _open_segment(self, count: str, frame: str, sent: int) -> None:
        segment = Segment(len(self), count + frame[sent : sent + pm.SEGMENT_BITS], len(count), frame, sent)
        self._steps[-1] = self._steps[-1]._replace(segment=segment, point=pm.to_point(segment.bits), gain=0)
