"""Message limits, and compression where it helps."""

import zlib

from stegokit.errors import InputError

MAX_MESSAGE_BYTES = 128 * 2**20
_PROBE_BYTES = 4096
_PROBES = 8


def check_message(message: bytes) -> bytes:
    if not isinstance(message, bytes | bytearray | memoryview):
        raise InputError(f"The message must be bytes, not {type(message).__name__}: encode text first.")
    if memoryview(message).nbytes > MAX_MESSAGE_BYTES:
        raise InputError(f"The message is larger than the limit of {MAX_MESSAGE_BYTES:,} bytes.")
    return bytes(message)


def compress(message: bytes) -> tuple[bytes, bool]:
    """Return the shorter of the message and its raw DEFLATE stream, and whether it is the stream."""
    message = check_message(message)
    if len(message) > 2 * _PROBES * _PROBE_BYTES:
        # Deflating a long message that is already compressed would cost as much as embedding it.
        starts = range(0, len(message), len(message) // _PROBES)
        probe = b"".join(message[start : start + _PROBE_BYTES] for start in starts)
        if len(_deflate(probe)) >= len(probe):
            return message, False
    packed = _deflate(message)
    return (packed, True) if len(packed) < len(message) else (message, False)


def decompress(packed: bytes) -> bytes:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        message = inflater.decompress(packed, MAX_MESSAGE_BYTES + 1)
    except zlib.error as error:
        raise InputError("The message is authentic, but its compression is invalid.") from error
    if not inflater.eof or len(message) > MAX_MESSAGE_BYTES:
        raise InputError(f"The message is cut short, or unpacks to more than {MAX_MESSAGE_BYTES:,} bytes.")
    return message


def _deflate(data: bytes) -> bytes:
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return deflater.compress(data) + deflater.flush()
