"""The distribution-preserving mapping between bits and Gaussian latents.

δ bits pick one of 2**δ equally likely cells of N(0,1), and a fresh draw picks the point inside. Here
every latent starts as a random 32-bit word, whose top δ bits are overwritten. The word is read as a
Gray code, so neighbouring cells differ in one bit. Plane 0 is the top bit: the latent's sign.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Bits, Floats
from stegokit.carriers.glow import normal
from stegokit.carriers.glow.normal import Words
from stegokit.coding.ldpc import Llrs

# How far another engine may move the end of an interval, in probability. It bounds every soft bit.
_ENGINE_DOUBT = np.float32(2e-5)


@dataclass(frozen=True)
class Slots:
    """An ordered choice of bits among the latents.

    The latents at `places` hold `depths` bits each. Slots are filled in rounds: round r covers the first
    `counts[r]` places, and takes the plane that lies `len(counts) - r` above each one's depth.
    """

    places: NDArray[np.intp]
    depths: NDArray[np.uint8]
    counts: tuple[int, ...]

    @classmethod
    def of_plane(cls, places: NDArray[np.intp], plane: int) -> "Slots":
        return cls(places, np.full(len(places), plane + 1, np.uint8), (len(places),))

    def write(self, words: Words, bits: Bits) -> None:
        """Overwrite these slots of the flat array `words`."""
        chosen = words.take(self.places)
        for planes, part in zip(self._planes(), np.split(bits, np.cumsum(self.counts)[:-1]), strict=True):
            shifts = (31 - planes).astype(np.uint32)
            front = chosen[: len(part)]
            front ^= (((front >> shifts) ^ part) & 1) << shifts
        words[self.places] = chosen

    def bits(self, words: Words) -> Bits:
        """What these slots of `words` hold."""
        chosen = words.take(self.places)
        return np.concatenate([chosen[: len(each)] >> (31 - each) & 1 for each in self._planes()]).astype(
            np.uint8
        )

    def read(self, lower: Floats, upper: Floats) -> Llrs:
        """Soft bits, knowing only that each latent lay between its `lower` and `upper` bound."""
        start, end = normal.cdf(lower.take(self.places)), normal.cdf(upper.take(self.places))
        return np.concatenate(
            [_soft_bits(start[: len(each)], end[: len(each)], each) for each in self._planes()]
        )

    def _planes(self) -> list[NDArray[np.uint8]]:
        return [self.depths[:count] - np.uint8(len(self.counts) - r) for r, count in enumerate(self.counts)]


def to_latents(words: Words) -> Floats:
    """Uniform words give independent draws from N(0,1), whatever part of them is ciphertext."""
    binary = words.copy()
    for shift in (1, 2, 4, 8, 16):
        binary ^= binary >> shift
    return normal.quantile(binary)


def _soft_bits(start: Floats, end: Floats, planes: NDArray[np.uint8]) -> Llrs:
    # A Gray bit is a square wave in probability, so its balance over an interval is a triangle wave's rise.
    cycles = (np.uint8(1) << planes).astype(np.float32) / 2
    first, last = start * cycles - np.float32(0.25), end * cycles - np.float32(0.25)
    balance = np.abs(first - np.rint(first)) - np.abs(last - np.rint(last))
    total = np.abs(last - first) + _ENGINE_DOUBT * cycles
    soft: Llrs = np.log((total + balance) / (total - balance))
    return soft
