"""Ternary syndrome coding: making integers spell a message by steps of +1 or -1, either of which may be dear.

It has two layers of polar codes (after Filler, Judas and Fridrich, 2011). Either step flips an integer's
lowest bit, and just one of them flips the next bit too. The first layer codes that next bit, which settles
the step wherever it flips. The second codes the lowest bit among the rest. A reader needs no costs.

Arrays are block length by blocks, and the length is a power of two. Which step belongs to which layer
follows from an integer's parity, so add a keyed offset first if the parities are uneven, as in a JPEG.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Bits, Floats
from stegokit.coding import polar

Values = NDArray[np.integer[Any]]

MAX_RATE = 1.25  # bits an integer, of log2(3): beyond it, the layers too often disagree
_LONGEST_BLOCK = 2**15


@dataclass(frozen=True)
class TernaryCode:
    """Each of `blocks` blocks of `length` integers spells `bits` bits."""

    length: int
    bits: int
    blocks: int = 1

    @classmethod
    def fitting(cls, integers: int, bits: int) -> "TernaryCode":
        """For a message of at most `most_bits(integers)`. It takes at least half of the integers."""
        length = _LONGEST_BLOCK
        # Long blocks code best, but what is left over from a whole number of them is lost.
        while (used := integers // length * length) < 2 * bits and 16 * used < 15 * integers:
            length //= 2
        return cls(length, -(-bits // (used // length)), used // length)

    @property
    def size(self) -> int:
        return self.length * self.blocks

    def as_bits(self, message: bytes, filling: Callable[[int], Bits]) -> Bits:
        """The message as `steps` takes it, block after block. `filling` gives random bits for the rest."""
        bits = np.unpackbits(np.frombuffer(message, np.uint8))
        return np.append(bits, filling(self.blocks * self.bits - len(bits))).reshape(self.blocks, -1).T

    def read(self, values: Values) -> Bits:
        """The message: `bits` by blocks."""
        first, second = self._rows()
        both = polar.syndromes_at(values.astype(np.uint8), np.concatenate([first, second]))  # XOR is bitwise
        both[: len(first)] >>= 1
        return both & np.uint8(1)

    def steps(self, values: Values, up: Floats, down: Floats, message: Bits) -> NDArray[np.int8]:
        """What to add to `values` for them to spell `message`.

        `up` and `down` are the odds of each step against none. Their `entropy` should be near the rate.
        The message is always met. If it asks too much, a few steps are 2, or have odds of zero: check.
        """
        first, second = self._rows()
        change = self.read(values) ^ message
        is_odd = (values & 1).astype(np.int8)
        # An odd value carries into its next bit on the way up, and an even one borrows on the way down.
        odd, even = is_odd.astype(np.float32), (1 - is_odd).astype(np.float32)
        near = odd * down + even * up
        far: Floats = odd * up + even * down
        far /= near + np.float32(1)
        carries = polar.likeliest_flips(far, first, change[: len(first)])
        near[carries.view(bool)] = np.inf
        flips = polar.likeliest_flips(near, second, change[len(first) :])
        steps: NDArray[np.int8] = (2 * is_odd - 1) * (2 * carries.view(np.int8) - flips.view(np.int8))
        return steps

    def _rows(self) -> tuple[polar.Rows, polar.Rows]:
        # The layers carry equal shares when steps are rare, and the first 58% when all three are as likely.
        first = self.bits // 2 + self.bits**2 // (20 * self.length)
        return polar.easiest_rows(self.length, first), polar.easiest_rows(self.length, self.bits - first)


def most_bits(integers: int) -> int:
    return int(MAX_RATE * 15 * integers) // 16


def as_bytes(message: Bits, length: int) -> bytes:
    """The inverse of `TernaryCode.as_bits`."""
    return np.packbits(message.T)[:length].tobytes()


def odds_at(costs: Floats, scale: float, bias: Floats | float = 0) -> Floats:
    """The odds of steps with these costs, under the Gibbs distribution. `bias` adds to their logarithm."""
    exponents: Floats = costs * np.float32(-scale)
    exponents += bias
    np.exp(exponents.clip(-polar.MAX_LOG_ODDS, polar.MAX_LOG_ODDS, out=exponents), out=exponents)
    return exponents


def entropy(up: Floats, down: Floats) -> float:
    """The mean entropy, in bits an integer, of steps that have these odds. None may be zero."""
    total = 1 + up + down
    nats = np.log1p(up + down) - (up * np.log(up) + down * np.log(down)) / total
    return float(nats.mean(dtype=np.float64) / np.log(2))


def scale_for(up_costs: Floats, down_costs: Floats, rate: float, bias: Floats | float = 0) -> float:
    """The scale, often called lambda, at which `odds_at` carries `rate` bits an integer.

    Costs are positive, and `bias` favours steps up. A sample of some tens of thousands is enough.
    """
    low, high = -30.0, 30.0  # the logarithm of the scale
    for _ in range(14):
        scale = float(np.exp(middle := (low + high) / 2))
        if entropy(odds_at(up_costs, scale, bias), odds_at(down_costs, scale, -bias)) > rate:
            low = middle
        else:
            high = middle
    return scale
