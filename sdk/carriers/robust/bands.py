"""Which DCT coefficients carry the header and the body, and how each is embedded and read."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from stegokit.arrays import Bits, Floats
from stegokit.carriers.robust import qim
from stegokit.carriers.robust.spectrum import dct_matrix, frequency_order
from stegokit.carriers.robust.windows import CENTRE_BYTES
from stegokit.coding import ldpc
from stegokit.crypto.frames import HEADER_BITS, TAG_BYTES, Frame, as_signs
from stegokit.crypto.keys import Key
from stegokit.crypto.keystream import Keystream
from stegokit.errors import NoMessageError
from stegokit.runtime.manifest import Record

CARRIER = "clpstnet-robust"
HEADER_VALUES = 512
HEADER_STEP = 1.25  # times the body's step: the receiver must find the step from these few values
HEADER_COST = HEADER_VALUES * HEADER_STEP**2  # body values that would cause the same distortion
MIN_BODY_VALUES = 1024
MAX_SIDE = 2**15
MAX_STRENGTH = 2.5  # times the usual step, for a cover that JPEG and WebP distort badly

_SKIPPED = 96  # the lowest coefficients are so large that a slight tone change moves them by a step
_BLURS = np.linspace(-0.15, 0.6, 51, dtype=np.float32)  # candidate ln(gain) at the highest frequency


class RobustSettings(Record):
    side: int = Field(ge=96, le=512)  # of the thumbnail
    coefficients: int = Field(ge=MIN_BODY_VALUES)  # used by the body of a full-length message
    energy: float = Field(gt=1, lt=1e9)  # the distortion budget: the sum of squared quantisation steps
    code_rate: float = Field(ge=ldpc.MIN_RATE, le=ldpc.MAX_RATE)

    @model_validator(mode="after")
    def _check_room(self) -> "RobustSettings":
        if _SKIPPED + HEADER_VALUES + self.coefficients > self.side**2:
            raise ValueError("the thumbnail has too few coefficients")
        return self

    def body_values(self, frame: Frame) -> int:
        """A shorter message takes fewer and lower frequencies, and gives each a larger step."""
        return max(MIN_BODY_VALUES, frame.coded_bits(self.code_rate))

    def step(self, body_values: int) -> float:
        """The quantisation step that spends the distortion budget on a body of this length."""
        return math.sqrt(self.energy / (HEADER_COST + body_values))

    @property
    def step_range(self) -> tuple[float, float]:
        """The steps that a receiver searches: all that a sender uses, widened for contrast changes."""
        return 0.6 * self.step(self.coefficients), 1.25 * MAX_STRENGTH * self.step(MIN_BODY_VALUES)

    @property
    def cropped_step_range(self) -> tuple[float, float]:
        """Only a short message survives a crop, and its large step leaves less to search."""
        longest = round(8 * (CENTRE_BYTES + TAG_BYTES) / self.code_rate)
        return 0.85 * self.step(longest), self.step_range[1]

    def band(self, body_values: int) -> NDArray[np.intp]:
        """Indices into a flattened spectrum: the header's coefficients, then the body's.

        Clipping disturbs the lowest frequencies most, so they go to the body, whose code is longer.
        """
        order = frequency_order(self.side)[_SKIPPED:]
        low, header, high = np.split(order, [MIN_BODY_VALUES, MIN_BODY_VALUES + HEADER_VALUES])
        return np.concatenate([header, low, high])[: HEADER_VALUES + body_values]


class HeaderBand:
    """Embeds and reads the header.

    Its dither cannot depend on the nonce inside it, so all carriers under a key share one lattice. A keyed
    orthogonal transform (signs, permutation, DCT) hides that lattice from anyone without the key.
    """

    def __init__(self, key: Key) -> None:
        stream = Keystream(key, CARRIER, b"header band")
        signs = as_signs(stream.bits(HEADER_VALUES))
        self.matrix: Floats = _header_dct()[stream.permutation(HEADER_VALUES)]  # a row for each coefficient
        self.matrix *= signs[:, None].astype(np.float32)
        self.dither = stream.uniform(HEADER_VALUES).astype(np.float32)

    def rotated(self, values: Floats) -> Floats:
        """Apply the keyed transform along the last axis."""
        return np.asarray(values @ self.matrix)

    def embedding_delta(self, values: Floats, header: bytes, body_step: float) -> Floats:
        """What to add to the header's coefficients to embed `header`."""
        bits = ldpc.encode(header, HEADER_VALUES)
        delta = qim.embedding_delta(self.rotated(values), bits, self.dither, HEADER_STEP * body_step)
        return np.asarray(self.matrix @ delta)

    def find_step(self, values: Floats, min_step: float, max_step: float) -> tuple[float, float]:
        """Estimate the body's step as received, and return it with the header's lattice fit."""
        step, fit = qim.find_step(
            self.rotated(values), self.dither, HEADER_STEP * min_step, HEADER_STEP * max_step
        )
        return step / HEADER_STEP, fit

    def evidence(self, scaled: Floats) -> Floats:
        """For each column of rotated values over the header's step: ln(P(a header) / P(chance)), roughly."""
        soft, of_lattice = qim.soft_decisions(scaled - self.dither[:, None])
        return of_lattice + ldpc.codeword_evidence(soft, HEADER_BITS // 8)

    def read(self, values: Floats, body_step: float) -> bytes:
        """Return the encrypted header block, or raise `NoMessageError`."""
        phases = self.rotated(values) / np.float32(HEADER_STEP * body_step) - self.dither
        header = ldpc.decode(qim.llrs(phases), HEADER_BITS // 8)
        if header is None:
            raise NoMessageError
        return header


@cache
def _header_dct() -> Floats:
    return np.ascontiguousarray(dct_matrix(HEADER_VALUES, HEADER_VALUES).T) / np.float32(
        math.sqrt(HEADER_VALUES)
    )


class BodyBand:
    """Embeds and reads the body, with a dither and an interleaver that are fresh for each frame."""

    def __init__(self, frame: Frame, count: int) -> None:
        self.count = count
        self._dither = frame.keystream("dither").uniform(count).astype(np.float32)
        self._order = frame.keystream("order").permutation(count)

    def embedding_delta(self, values: Floats, bits: Bits, step: float) -> Floats:
        """What to add to the body's coefficients to embed `bits`."""
        scattered = np.empty_like(bits)
        scattered[self._order] = bits
        return qim.embedding_delta(values, scattered, self._dither, step)

    def llrs(self, values: Floats, step: float, frequencies: Floats) -> Floats:
        """Return each coded bit's LLR. `frequencies` is squared frequency, from 0 at the header to about 1.

        The large low-frequency values refine the header's estimate of the step. A second search then finds
        how much a resizing filter attenuated the high frequencies.
        """
        low = slice(2 * MIN_BODY_VALUES)
        steps = values / np.float32(
            qim.find_step(values[low], self._dither[low], 0.97 * step, 1.03 * step)[0]
        )
        candidates = steps * np.exp(_BLURS[:, None] * frequencies) - self._dither
        best = qim.lattice_fit(candidates).argmax()
        # The remaining gain error acts as noise in proportion to the coefficient.
        extra_noise = steps * (0.002 + 0.1 * np.abs(_BLURS[best] * frequencies))
        return qim.llrs(candidates[best], extra_noise)[self._order]
