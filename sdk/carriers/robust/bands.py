"""Which of a spectrum's coefficients carry the robust header and body, and how each is written and read."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from stegokit.arrays import Bits, Floats
from stegokit.carriers.robust import lattice
from stegokit.carriers.robust.spectrum import cosines, rising_order
from stegokit.coding import ldpc
from stegokit.crypto.frames import HEADER_BITS, Frame, as_signs
from stegokit.crypto.keys import Key
from stegokit.crypto.keystream import Keystream
from stegokit.errors import NoMessageError
from stegokit.runtime.manifest import Record

CARRIER = "clpstnet-robust"
HEADER_VALUES = 512
HEADER_STEP = 1.25  # over the body's, since the step must be found from these few values
HEADER_COST = HEADER_VALUES * HEADER_STEP**2  # in body values of the same energy
LEAST_BODY_VALUES = 1024
MAX_SIDE = 2**15
MAX_STRENGTH = 2.5  # times the usual step, for a cover that codecs treat badly

_SKIPPED = 96  # the lowest coefficients are so large that the slightest change of tone swamps them
_BLURS = np.linspace(-0.15, 0.6, 51, dtype=np.float32)  # ln of the gain that the highest frequency needs


class RobustSettings(Record):
    side: int = Field(ge=96, le=512)  # of the thumbnail
    coefficients: int = Field(ge=LEAST_BODY_VALUES)  # that the body of a full message takes
    energy: float = Field(gt=1, lt=1e9)  # the sum of squared steps
    code_rate: float = Field(ge=ldpc.MIN_RATE, le=ldpc.MAX_RATE)

    @model_validator(mode="after")
    def _check_room(self) -> "RobustSettings":
        if _SKIPPED + HEADER_VALUES + self.coefficients > self.side**2:
            raise ValueError("the thumbnail has too few coefficients")
        return self

    def body_values(self, frame: Frame) -> int:
        """A shorter message takes fewer and lower frequencies, and gives each a larger step."""
        return max(LEAST_BODY_VALUES, frame.coded_bits(self.code_rate))

    def step(self, body_values: int) -> float:
        return math.sqrt(self.energy / (HEADER_COST + body_values))

    @property
    def step_range(self) -> tuple[float, float]:
        """What a receiver searches: every step that a sender uses, and a change of contrast beyond."""
        return 0.6 * self.step(self.coefficients), 1.25 * MAX_STRENGTH * self.step(LEAST_BODY_VALUES)

    def band(self, body_values: int) -> NDArray[np.intp]:
        """The header's coefficients, then the body's.

        The body takes the lowest ones, which clipping upsets most, because its longer code can bear that.
        """
        order = rising_order(self.side)[_SKIPPED:]
        low, header, high = np.split(order, [LEAST_BODY_VALUES, LEAST_BODY_VALUES + HEADER_VALUES])
        return np.concatenate([header, low, high])[: HEADER_VALUES + body_values]


class HeaderBand:
    """The header's dither cannot depend on the nonce inside it, so every carrier under a key has the same
    lattice here. A keyed rotation keeps that lattice out of sight."""

    def __init__(self, key: Key) -> None:
        self.key, stream = key, Keystream(key, CARRIER, b"header band")
        self._signs = as_signs(stream.bits(HEADER_VALUES)) / np.float32(math.sqrt(HEADER_VALUES))
        self._columns = stream.permutation(HEADER_VALUES)
        self._dither = stream.uniform(HEADER_VALUES).astype(np.float32)

    def rotated(self, values: Floats) -> Floats:
        """Along the last axis."""
        placed = np.empty_like(values)
        placed[..., self._columns] = values * self._signs
        return np.asarray(placed @ cosines(HEADER_VALUES, HEADER_VALUES).T)

    def displacement(self, values: Floats, header: bytes, body_step: float) -> Floats:
        bits = ldpc.encode(header, HEADER_VALUES)
        moves = lattice.displacement(self.rotated(values), bits, self._dither, HEADER_STEP * body_step)
        return np.asarray((moves @ cosines(HEADER_VALUES, HEADER_VALUES))[self._columns] * self._signs)

    def find_step(self, values: Floats, least: float, most: float) -> tuple[float, float]:
        """The body's step as it arrives, and how well the header lines up with it."""
        step, fit = lattice.find_step(
            self.rotated(values), self._dither, HEADER_STEP * least, HEADER_STEP * most
        )
        return step / HEADER_STEP, fit

    def best_row(self, rows: Floats, least: float, most: float) -> int:
        return lattice.best_row(self.rotated(rows), self._dither, HEADER_STEP * least, HEADER_STEP * most)

    def read(self, values: Floats, body_step: float) -> bytes:
        turns = self.rotated(values) / np.float32(HEADER_STEP * body_step) - self._dither
        header = ldpc.decode(lattice.soft_bits(turns), HEADER_BITS // 8)
        if header is None:
            raise NoMessageError
        return header


class BodyBand:
    def __init__(self, frame: Frame, count: int) -> None:
        self._dither = frame.keystream("dither").uniform(count).astype(np.float32)
        self._order = frame.keystream("order").permutation(count)

    def displacement(self, values: Floats, bits: Bits, step: float) -> Floats:
        scattered = np.empty_like(bits)
        scattered[self._order] = bits
        return lattice.displacement(values, scattered, self._dither, step)

    def soft_bits(self, values: Floats, step: float, sharpness: Floats) -> Floats:
        """`sharpness` is each value's squared frequency, from 0 where `step` was found to about 1.

        The large, low values first settle the step more finely than the header could. Then comes a search
        for how much resizing has dimmed the high ones, which depends on the filter.
        """
        low = slice(2 * LEAST_BODY_VALUES)
        steps = values / np.float32(
            lattice.find_step(values[low], self._dither[low], 0.97 * step, 1.03 * step)[0]
        )
        candidates = steps * np.exp(_BLURS[:, None] * sharpness) - self._dither
        best = lattice.alignment(candidates).argmax()
        # Whatever gain error is left grows with the coefficient.
        doubt = steps * (0.002 + 0.1 * np.abs(_BLURS[best] * sharpness))
        return lattice.soft_bits(candidates[best], doubt)[self._order]
