"""A message in the sums of a picture's 8x8 blocks: how it is laid out, and the receiver.

This is the layout for a cover that was a JPEG. `decoded_jpeg` sets the sums by changing its coefficients.
"""

from contextlib import suppress
from itertools import product

import numpy as np

from stegokit.arrays import Integers
from stegokit.coding.ternary import TernaryCode, as_bytes, most_bits
from stegokit.crypto.frames import HEADER_BITS, Frame, room_in_body
from stegokit.crypto.keys import Key
from stegokit.crypto.keystream import Keystream
from stegokit.errors import NoMessageError
from stegokit.media.pictures import Picture, Pixels

CARRIER = "clpstnet block sums"


class BlockLayout:
    """Over `count` whole blocks, in the upright picture's raster order."""

    def __init__(self, key: Key, count: int) -> None:
        self._key, self._count = key, count
        self.header_code = TernaryCode(512 if count >= 4096 else 256 if count >= 1024 else 128, HEADER_BITS)
        self.room = room_in_body(most_bits(count - self.header_code.length) // 8)

    def header_blocks(self) -> Integers:
        stream, length = Keystream(self._key, CARRIER, b"header pool"), self.header_code.length
        return stream.spread(length, self._count)[stream.permutation(length), None]

    def body(self, frame: Frame, header_blocks: Integers) -> tuple[TernaryCode, Integers]:
        others = np.delete(np.arange(self._count), header_blocks.ravel())
        code = TernaryCode.fitting(len(others), 8 * frame.body_bytes)
        return code, others[frame.keystream("pool").permutation(len(others))[: code.size]].reshape(
            code.length, -1
        )


def whole_blocks(samples: Pixels, top: int = 0, left: int = 0) -> Pixels:
    """A view of one channel: blocks down, blocks across, 8 and 8."""
    down, across = (len(samples) - top) // 8, (samples.shape[1] - left) // 8
    return samples[top:, left:][: 8 * down, : 8 * across].reshape(down, 8, across, 8).swapaxes(1, 2)


def sums_of(blocks: Pixels) -> Pixels:
    """Modulo 256, of which the code reads two bits."""
    sums: Pixels = blocks.sum(-2, np.uint8).sum(-1, np.uint8)
    return sums


def read_message(picture: Picture, key: Key) -> bytes:
    """From the green or grey channel. If the JPEG was stored turned, its grid starts at another corner."""
    channel = picture.colour[..., picture.colour.shape[2] // 2]
    for top, left in product(*({0, length % 8} for length in channel.shape)):
        with suppress(NoMessageError):
            return _read(whole_blocks(channel, top, left), key)
    raise NoMessageError


def _read(blocks: Pixels, key: Key) -> bytes:
    layout = BlockLayout(key, blocks.shape[0] * blocks.shape[1])
    if layout.room < 0:
        raise NoMessageError
    header_blocks = layout.header_blocks()
    header = layout.header_code.read(sums_of(blocks[np.divmod(header_blocks, blocks.shape[1])]))
    frame = Frame.read(key, CARRIER, as_bytes(header, HEADER_BITS // 8), layout.room)
    code, body_blocks = layout.body(frame, header_blocks)
    return frame.unseal(as_bytes(code.read(sums_of(blocks).take(body_blocks)), frame.body_bytes))
