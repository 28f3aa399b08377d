"""Keyed random numbers, specified exactly so that stored carriers outlive changes to NumPy's generators."""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from stegokit.crypto.keys import Key

_CHUNK = 2**14  # indices worked on at once, to stay in the cache


class Keystream:
    """AES-256-CTR from a zero counter, under `key.derive(label, *parts)`. Calls consume it in order."""

    def __init__(self, key: Key, label: str, *parts: bytes) -> None:
        self._cipher = Cipher(algorithms.AES(key.derive(label, *parts)), modes.CTR(bytes(16))).encryptor()

    def octets(self, count: int) -> NDArray[np.uint8]:
        """Random bytes, read-only."""
        return np.frombuffer(self._cipher.update(bytes(count)), np.uint8)

    def bits(self, count: int) -> NDArray[np.uint8]:
        """Zeros and ones, each byte's highest bit first."""
        return np.unpackbits(self.octets(-(-count // 8)), count=count)

    def words(self, count: int) -> NDArray[np.uint32]:
        """Little-endian 32-bit integers."""
        return self.octets(4 * count).view("<u4")

    def uniform(self, count: int) -> NDArray[np.float64]:
        """Values strictly between 0 and 1."""
        return (self.words(count) + 0.5) / 2.0**32

    def below(self, bounds: NDArray[np.int64]) -> NDArray[np.int64]:
        """An integer in [0, bound) for each bound under 2**31."""
        return (self.words(len(bounds)) * bounds) >> 32

    def permutation(self, count: int) -> NDArray[np.int64]:
        """A random permutation: the stable argsort of `count` words."""
        return stable_order(self.words(count))

    def spread(self, count: int, total: int) -> NDArray[np.int64]:
        """A stratified sample: one index from each of `count` equal intervals of `range(total)`."""
        chosen = np.empty(count, np.int64)
        for start in range(0, count, _CHUNK):
            edges = np.arange(start, min(start + _CHUNK, count) + 1, dtype=np.int64) * total // count
            chosen[start : start + _CHUNK] = edges[:-1] + self.below(np.diff(edges))
        return chosen


def stable_order(words: NDArray[np.uint32]) -> NDArray[np.int64]:
    """`np.argsort(words, kind="stable")`, but faster."""
    # With the index in the low half there are no ties, and the much faster unstable sort will do.
    tagged = words.astype(np.uint64) << np.uint64(32) | np.arange(len(words), dtype=np.uint64)
    tagged.sort()
    return tagged.astype(np.uint32).astype(np.int64)
