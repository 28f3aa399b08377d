"""Reading a message. This needs no network and no costs, and only integer arithmetic."""

from stegokit.carriers.jpeg.header import CARRIER, LEAST_BLOCKS, HeaderPool, header_modes
from stegokit.carriers.jpeg.pool import Body, Pool, most_body_bytes
from stegokit.crypto.compression import MAX_MESSAGE_BYTES
from stegokit.crypto.frames import Frame, room_in_body
from stegokit.crypto.keys import Key
from stegokit.errors import NoMessageError
from stegokit.media.jpeg.coefficients import Jpeg, Plane
from stegokit.media.jpeg.structure import Structure

_LARGEST_PART = 4  # for more than a quarter of the picture, read it all, and so only once


def read_message(data: bytes, key: Key, known: Jpeg | None = None) -> bytes:
    """Raises `NoMessageError`, nearly always before most of the file is decoded, or `JpegError`.

    The sender gives the coefficients that it wrote as `known`, and then only the header is decoded again.
    """
    structure = Structure(data)
    first = structure.components[0]
    if first.shape[0] * first.shape[1] < LEAST_BLOCKS:
        raise NoMessageError
    header_only, planes, whole = (
        (header_modes(first.shape[0] * first.shape[1]), 0, 0, 0),
        list[Plane](),
        known,
    )

    def top(rows: int) -> Plane:
        nonlocal planes, whole
        if known or _LARGEST_PART * rows < first.shape[0]:
            planes = Jpeg(structure, -(-rows // first.sampling[0]), header_only).planes
        else:
            whole = whole or Jpeg(structure)
            planes = whole.planes
        return planes[0]

    header = HeaderPool(key, first.shape, top)
    frame = Frame.read(key, CARRIER, header.read(), MAX_MESSAGE_BYTES)
    if frame.length > room_in_body(most_body_bytes(planes)):
        raise NoMessageError
    bits = 8 * frame.body_bytes
    whole = whole or Jpeg(structure, modes=Pool(planes, bits).last_modes())
    return frame.unseal(Body(Pool(whole.planes, bits), frame, header.places).read())
