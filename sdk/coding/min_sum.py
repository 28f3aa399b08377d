"""Normalised min-sum in int8: the LDPC decoder's quick first pass.

It is several times faster than sum-product and a little weaker, so sum-product takes the blocks it leaves.
"""

import numpy as np
from numpy.typing import NDArray

Levels = NDArray[np.int8]

_LEVELS_PER_NAT = 4
_MAX_INPUT = 27  # below the strongest message, so that checks can overrule any one bit
_MAX_MESSAGE = np.int8(31)
_MAX_BELIEF = np.int8(63)  # a belief, less one message and plus another, still fits a byte


def quantise(halved: NDArray[np.float32]) -> Levels:
    """Convert halved LLRs, as sum-product keeps them, to int8."""
    levels: Levels = np.rint(halved * (2 * _LEVELS_PER_NAT)).clip(-_MAX_INPUT, _MAX_INPUT).astype(np.int8)
    return levels


def update(incoming: Levels) -> tuple[Levels, Levels]:
    """New beliefs and messages for checks whose bits lie along the first axis."""
    magnitudes = np.abs(incoming)
    weakest = magnitudes.min(axis=0)
    is_weakest = (magnitudes == weakest).view(np.int8)
    magnitudes |= is_weakest * np.int8(127)
    # The bit that holds the minimum gets the second minimum, which equals it after a tie.
    second = np.maximum(weakest, magnitudes.min(axis=0) * (is_weakest.sum(axis=0, dtype=np.int8) == 1))
    weakest, second = (np.minimum(each - ((each + 6) >> 3), _MAX_MESSAGE) for each in (weakest, second))
    belief = is_weakest * (second - weakest)
    belief += weakest
    negative = (incoming ^ np.bitwise_xor.reduce(incoming)) >> 7
    belief ^= negative
    belief -= negative
    belief += incoming
    belief.clip(-_MAX_BELIEF, _MAX_BELIEF, out=belief)
    # Store the message as clipped, or subtracting it next time would erode a saturated belief.
    return belief, belief - incoming
