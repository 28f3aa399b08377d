"""The distribution-preserving mapping between bits and Gaussian latents.

δ bits pick one of 2**δ equally likely cells of N(0,1), and a fresh draw picks the point inside. Here
every latent starts as a random 32-bit word, whose top δ bits are overwritten. The word is read as a
Gray code, so neighbouring cells differ in one bit. Bit plane 0 is the top bit: the latent's sign.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Bits, Floats
from stegokit.carriers.glow import normal
from stegokit.carriers.glow.normal import Words
from stegokit.coding.ldpc import Llrs

# How far another engine's rounding may move an end of an interval, in probability. It caps every LLR.
_ENGINE_TOLERANCE = np.float32(2e-5)


@dataclass(frozen=True)
class Slots:
    """The bit positions that hold a code word, in order. A slot is one bit plane of one latent.

    The latents at `positions` hold `depths` bits each. Slots are filled in rounds: round r covers the first
    `counts[r]` positions, and takes the plane that lies `len(counts) - r` above each one's depth.
    """

    positions: NDArray[np.intp]
    depths: NDArray[np.uint8]
    counts: tuple[int, ...]

    @classmethod
    def of_plane(cls, positions: NDArray[np.intp], plane: int) -> "Slots":
        return cls(positions, np.full(len(positions), plane + 1, np.uint8), (len(positions),))

    def write(self, words: Words, bits: Bits) -> None:
        """Overwrite these slots of the flat array `words`."""
        chosen = words.take(self.positions)
        for planes, part in zip(self._planes(), np.split(bits, np.cumsum(self.counts)[:-1]), strict=True):
            shifts = (31 - planes).astype(np.uint32)
            front = chosen[: len(part)]
            front ^= (((front >> shifts) ^ part) & 1) << shifts
        words[self.positions] = chosen

    def bits(self, words: Words) -> Bits:
        """The bits in these slots of `words`."""
        chosen = words.take(self.positions)
        return np.concatenate([chosen[: len(each)] >> (31 - each) & 1 for each in self._planes()]).astype(
            np.uint8
        )

    def read(self, lower: Floats, upper: Floats) -> Llrs:
        """Each slot's log-likelihood ratio (LLR), given that its latent lay between `lower` and `upper`."""
        start, end = normal.cdf(lower.take(self.positions)), normal.cdf(upper.take(self.positions))
        return np.concatenate([_llrs(start[: len(each)], end[: len(each)], each) for each in self._planes()])

    def _planes(self) -> list[NDArray[np.uint8]]:
        return [self.depths[:count] - np.uint8(len(self.counts) - r) for r, count in enumerate(self.counts)]


def to_latents(words: Words) -> Floats:
    """Uniform words give independent draws from N(0,1), whatever part of them is ciphertext."""
    binary = words.copy()
    for shift in (1, 2, 4, 8, 16):
        binary ^= binary >> shift
    return normal.quantile(binary)


def _llrs(start: Floats, end: Floats, planes: NDArray[np.uint8]) -> Llrs:
    # As a function of Φ(z), a Gray-code bit is a square wave. Its integral, a triangle wave, gives
    # `balance`: the mass of the interval where the bit is 0, minus the mass where it is 1.
    cycles = (np.uint8(1) << planes).astype(np.float32) / 2
    first, last = start * cycles - np.float32(0.25), end * cycles - np.float32(0.25)
    balance = np.abs(first - np.rint(first)) - np.abs(last - np.rint(last))
    total = np.abs(last - first) + _ENGINE_TOLERANCE * cycles
    llrs: Llrs = np.log((total + balance) / (total - balance))
    return llrs
