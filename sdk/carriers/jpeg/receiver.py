"""Reading a message. This needs no network and no costs, and only integer arithmetic."""

import math
from collections.abc import Iterator

from stegokit.carriers.jpeg.header import CARRIER, LEAST_BLOCKS, HeaderPool, header_blocks, header_modes
from stegokit.carriers.jpeg.pool import Body, Pool, most_body_bytes
from stegokit.crypto.frames import Frame, room_in_body
from stegokit.crypto.keys import Key
from stegokit.errors import NoMessageError
from stegokit.media.jpeg.coefficients import Jpeg
from stegokit.media.jpeg.structure import Structure

_FIRST_BYTES = 2**16  # of a sequential file: fewer are hardly quicker to read
_FIRST_BLOCKS = 2**12  # of a progressive one
_USUAL_MODES = (20, 0, 0, 0)  # enough for the header, and for a short message in a large picture


def read_message(data: bytes, key: Key) -> bytes:
    """Raises `JpegError`, or `NoMessageError`: usually after decoding only the top of the picture."""
    structure = Structure(data)
    if math.prod(structure.components[0].shape) < LEAST_BLOCKS:
        raise NoMessageError
    for jpeg in _readings(structure):
        rows = jpeg.mcu_rows * structure.components[0].sampling[0]
        if (busiest := header_blocks(jpeg.planes[0], rows)) is not None:
            break
    assert busiest is not None  # the last reading is of every row
    header = HeaderPool(key, jpeg.planes[0], busiest)
    frame = Frame.read(key, CARRIER, header.read(), room_in_body(most_body_bytes(jpeg.planes)))
    bits = 8 * frame.body_bytes
    modes = Pool(jpeg.planes, bits).last_modes()
    if jpeg.share < 1 or any(needed > read for needed, read in zip(modes, jpeg.modes, strict=True)):
        jpeg = Jpeg(structure, modes=modes)
    return frame.unseal(Body(Pool(jpeg.planes, bits), frame, header.places).read())


def _readings(structure: Structure) -> Iterator[Jpeg]:
    """More and more of the picture."""
    blocks = math.prod(structure.components[0].shape)
    share = _FIRST_BLOCKS / blocks if structure.progressive else _FIRST_BYTES / len(structure.data)
    if share > 1 / 3 or header_modes(blocks) > _USUAL_MODES[0]:
        yield Jpeg(structure)
        return
    while share < 1:
        yield Jpeg(structure, share, (header_modes(blocks), 0, 0, 0))
        share = 3 * share if structure.progressive else 1  # lanes read it all nearly as soon
    yield Jpeg(structure, modes=_USUAL_MODES)
