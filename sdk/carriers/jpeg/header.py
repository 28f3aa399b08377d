"""Where the frame's header lies: in busy blocks near the top, so that little is decoded to rule a file out.

Both sides judge blocks by their DC coefficients, which the sender never changes.
"""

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

_LEAST_TOP = 2048  # blocks
_BUSY_BLOCKS = 512
_BUSY_DIFFERENCE = 24  # in DC, which is 8 times a block's mean level
_MODES = 9


def header_modes(blocks: int) -> int:
    """The header lies in zigzag positions from 1 to this. A small picture needs more of them."""
    return min(63, max(_MODES, -(-2 * CODE.length // blocks)))


def header_blocks(plane: Plane, rows_read: int | None = None) -> Integers | None:
    """The busiest blocks of the first component's top. None if the rows read so far do not settle that."""
    down, across = plane.shape
    busyness = _busyness(plane, down if rows_read is None else rows_read)
    busy_so_far = np.cumsum((busyness >= _BUSY_DIFFERENCE).sum(1))
    rows = min(down, max(-(-_LEAST_TOP // across), int(np.searchsorted(busy_so_far, _BUSY_BLOCKS)) + 1))
    return (
        np.argsort(-busyness[:rows].ravel(), kind="stable")[:_BUSY_BLOCKS] if rows <= len(busyness) else None
    )


class HeaderPool:
    """Coefficients of the `header_blocks`, chosen by the key."""

    def __init__(self, key: Key, plane: Plane, busiest: Integers) -> None:
        self._plane, (down, across) = plane, plane.shape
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
    down, across = (
        np.abs(np.diff(levels, axis=axis, prepend=first))
        for axis, first in enumerate((levels[:1], levels[:, :1]))
    )
    # One step can be rounding alone.
    busyness: Integers = np.maximum(np.minimum(down, across) - 1, 0) * plane.steps[0]
    return busyness
