"""Normalised min-sum on bytes: the LDPC decoder's quick first pass.

It is several times faster than sum-product and a little weaker, so sum-product takes the blocks it leaves.
"""

import numpy as np
from numpy.typing import NDArray

Levels = NDArray[np.int8]

_LEVELS_A_NAT = 4
_MAX_INPUT = 27  # below the strongest message, so that checks can overrule any one bit
_MAX_MESSAGE = np.int8(31)
_MAX_BELIEF = np.int8(63)  # a belief, less one message and plus another, still fits a byte


def quantise(halved: NDArray[np.float32]) -> Levels:
    """From half of each soft bit."""
    levels: Levels = np.rint(halved * (2 * _LEVELS_A_NAT)).clip(-_MAX_INPUT, _MAX_INPUT).astype(np.int8)
    return levels


def update(incoming: Levels) -> tuple[Levels, Levels]:
    """New beliefs and messages for checks whose bits lie along the first axis."""
    strengths = np.abs(incoming)
    weakest = strengths.min(axis=0)
    is_weakest = (strengths == weakest).view(np.int8)
    strengths |= is_weakest * np.int8(127)
    # The weakest bit hears the second weakest, which is as weak as itself after a tie.
    second = np.maximum(weakest, strengths.min(axis=0) * (is_weakest.sum(axis=0, dtype=np.int8) == 1))
    weakest, second = (np.minimum(each - ((each + 6) >> 3), _MAX_MESSAGE) for each in (weakest, second))
    belief = is_weakest * (second - weakest)
    belief += weakest
    negative = (incoming ^ np.bitwise_xor.reduce(incoming)) >> 7
    belief ^= negative
    belief -= negative
    belief += incoming
    belief.clip(-_MAX_BELIEF, _MAX_BELIEF, out=belief)
    # Keeping only what was really added stops saturated beliefs from wearing away.
    return belief, belief - incoming
