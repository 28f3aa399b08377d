"""Reading a message. This needs no network and no costs, and only integer arithmetic."""

from functools import cache

from stegokit.carriers.jpeg.header import CARRIER, LEAST_BLOCKS, HeaderPool
from stegokit.carriers.jpeg.pool import Body, Pool, most_body_bytes
from stegokit.crypto.compression import MAX_MESSAGE_BYTES
from stegokit.crypto.frames import Frame, room_in_body
from stegokit.crypto.keys import Key
from stegokit.errors import NoMessageError
from stegokit.media.jpeg.coefficients import Jpeg, Plane
from stegokit.media.jpeg.structure import Structure


def read_message(data: bytes, key: Key, known: Jpeg | None = None) -> bytes:
    """Raises `NoMessageError`, nearly always before most of the file is decoded, or `JpegError`.

    The sender gives the coefficients that it wrote as `known`, and then only the header is decoded again.
    """
    structure = Structure(data)
    first = structure.components[0]
    if first.shape[0] * first.shape[1] < LEAST_BLOCKS:
        raise NoMessageError
    whole = cache(lambda: known or Jpeg(structure))

    def top(rows: int) -> Plane:
        is_most = 2 * rows >= first.shape[0] and not known
        return (whole() if is_most else Jpeg(structure, -(-rows // first.sampling[0]))).planes[0]

    header = HeaderPool(key, first.shape, top)
    frame = Frame.read(key, CARRIER, header.read(), MAX_MESSAGE_BYTES)
    planes = whole().planes
    if frame.length > room_in_body(most_body_bytes(planes)):
        raise NoMessageError
    return frame.unseal(Body(Pool(planes, 8 * frame.body_bytes), frame, header.places).read())
