"""Message limits, and compression where it helps."""

import zlib
from dataclasses import dataclass, field

from stegokit.crypto.english import coder as english
from stegokit.errors import CapacityError, InputError

MAX_MESSAGE_BYTES = 128 * 2**20
_PROBE_BYTES = 4096
_PROBES = 8
_PIECE_BYTES = 2**18
_BEST_RATIO = 1032  # the most that DEFLATE can shorten anything


def check_message(message: bytes) -> bytes:
    if not isinstance(message, bytes | bytearray | memoryview):
        raise InputError(f"The message must be bytes, not {type(message).__name__}: encode text first.")
    if memoryview(message).nbytes > MAX_MESSAGE_BYTES:
        raise InputError(f"The message is larger than the limit of {MAX_MESSAGE_BYTES:,} bytes.")
    return bytes(message)


@dataclass(frozen=True)
class Payload:
    """A message as it is framed: as a raw DEFLATE stream or an English one, if either is shorter."""

    data: bytes = field(repr=False)
    compressed: bool

    @classmethod
    def fitting(cls, message: bytes, capacity: int, carrier: str, *, compress: bool = True) -> "Payload":
        """Raises `CapacityError`, which names the `carrier`, if that takes more than `capacity` bytes."""
        message = check_message(message)
        if compress and (packed := _compress_within(message, min(capacity, len(message) - 1))):
            return cls(packed, True)
        if len(message) > capacity:
            raise CapacityError(
                f"The message is {len(message):,} bytes, but {carrier} holds {capacity:,} bytes"
                + (", and it does not compress to that." if compress else "."),
                capacity,
            )
        return cls(message, False)

    @classmethod
    def of(cls, message: bytes) -> "Payload":
        return cls.fitting(message, MAX_MESSAGE_BYTES, "a frame")


def decompress(packed: bytes) -> bytes:
    if english.is_english_stream(packed):
        return english.decode(packed)
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        message = inflater.decompress(packed, MAX_MESSAGE_BYTES + 1)
    except zlib.error as error:
        raise InputError("The message is authentic, but its compression is invalid.") from error
    if not inflater.eof or len(message) > MAX_MESSAGE_BYTES:
        raise InputError(f"The message is cut short, or unpacks to more than {MAX_MESSAGE_BYTES:,} bytes.")
    return message


def _compress_within(message: bytes, limit: int) -> bytes | None:
    deflated = _deflate_within(message, limit)
    return english.encode_within(message, len(deflated) - 1 if deflated else limit) or deflated


def _deflate_within(message: bytes, limit: int) -> bytes | None:
    """The DEFLATE stream, unless it is over `limit`. Gives up early, so that a refusal is quick."""
    if len(message) > _BEST_RATIO * limit:
        return None
    if len(message) > 2 * _PROBES * _PROBE_BYTES:
        # Deflating a long message that is already compressed would cost as much as embedding it.
        starts = range(0, len(message), len(message) // _PROBES)
        probe = b"".join(message[start : start + _PROBE_BYTES] for start in starts)
        if _deflate_within(probe, len(probe) - 1) is None:
            return None
    deflater, packed = zlib.compressobj(wbits=-zlib.MAX_WBITS), bytearray()
    for start in range(0, len(message), _PIECE_BYTES):
        packed += deflater.compress(message[start : start + _PIECE_BYTES])
        if len(packed) > limit:
            return None
    packed += deflater.flush()
    return bytes(packed) if len(packed) <= limit else None
