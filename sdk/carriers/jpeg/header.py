"""Where the frame's header lies: in busy blocks near the top, so that little is decoded to rule a file out.

Both sides judge blocks by their DC coefficients, which the sender never changes.
"""

from collections.abc import Callable

import numpy as np

from stegokit.arrays import Bits, Integers
from stegokit.coding.ternary import TernaryCode
from stegokit.crypto.frames import HEADER_BITS
from stegokit.crypto.keys import Key
from stegokit.crypto.keystream import Keystream
from stegokit.media.jpeg.coefficients import Coefficients, Plane

CARRIER = "clpstnet-jpeg"
CODE = TernaryCode(512, HEADER_BITS)
LEAST_BLOCKS = 16

_FIRST_LOOK = 2048  # blocks, and four times as many each time that too few of them are busy
_BUSY_BLOCKS = 512
_BUSY_DIFFERENCE = 24  # in DC, which is 8 times a block's mean level
_MODES = 9


def header_modes(blocks: int) -> int:
    """The header lies in zigzag positions from 1 to this. A small picture needs more of them."""
    return min(63, max(_MODES, -(-2 * CODE.length // blocks)))


class HeaderPool:
    """Coefficients of the first component. `top(rows)` gives that plane, read down to so many rows."""

    def __init__(self, key: Key, shape: tuple[int, int], top: Callable[[int], Plane]) -> None:
        down, across = shape
        rows = min(down, max(2, -(-_FIRST_LOOK // across)))
        while True:
            self._plane = top(rows)
            busyness = _busyness(self._plane, rows)
            if rows == down or np.count_nonzero(busyness >= _BUSY_DIFFERENCE) >= _BUSY_BLOCKS:
                break
            rows = min(down, 4 * rows)
        busiest = np.argsort(-busyness, kind="stable")[:_BUSY_BLOCKS]
        stream, modes = Keystream(key, CARRIER, b"header pool"), header_modes(down * across)
        ranks, self._modes = np.divmod(stream.permutation(len(busiest) * modes)[: CODE.length], modes)
        self._rows, self._columns = np.divmod(busiest[ranks], across)
        self._offsets = stream.bits(CODE.length)
        self.places: Integers = self._modes * down * across + busiest[ranks]  # in a `Pool`

    def values(self) -> Coefficients:
        """As `CODE` takes them."""
        values: Coefficients = (
            self._plane.coefficients[self._rows, self._columns, 1 + self._modes] + self._offsets
        )
        return values[:, None]

    def read(self) -> bytes:
        bits: Bits = CODE.read(self.values())
        return np.packbits(bits).tobytes()


def _busyness(plane: Plane, rows: int) -> Integers:
    """The lesser of each block's differences from those above it and before it, so a clean edge is calm."""
    levels = plane.coefficients[:rows, :, 0].astype(np.int64)
    down, across = (np.abs(np.diff(levels, axis=axis, prepend=levels.take([0], axis))) for axis in (0, 1))
    # One step can be rounding alone.
    busyness: Integers = np.maximum(np.minimum(down, across) - 1, 0).ravel() * plane.steps[0]
    return busyness
