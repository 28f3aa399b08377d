"""Arithmetic coding on Python's unbounded integers: the interval is exact, so nothing is rounded or carried.

A stream is a binary fraction in the message's interval, so zeros may be added to its end. Two bits of its
first byte hold DEFLATE's reserved block type, which tells it from any DEFLATE stream.
"""

from stegokit.crypto.english.model import BOUNDARY, TOTAL_BITS, load_model
from stegokit.errors import InputError

MAX_ENGLISH_BYTES = 1024
MIN_STREAM_BYTES = 4  # as for DEFLATE: the search of a text passes over shorter compressed frames
_MAX_STREAM_BYTES = (MAX_ENGLISH_BYTES + 1) * TOTAL_BITS // 8 + 1
_MARK, _MARK_BITS = 0b110, 2
_PLAIN = bytes(range(32, 127)) + b"\t\n\r"


def is_english_stream(packed: bytes) -> bool:
    return bool(packed) and packed[0] & _MARK == _MARK


def encode_within(message: bytes, limit: int) -> bytes | None:
    """The stream, unless it is over `limit` bytes, or the message is long or is not mostly ASCII text."""
    if limit < MIN_STREAM_BYTES or not 0 < len(message) <= MAX_ENGLISH_BYTES:
        return None
    if BOUNDARY in message or 4 * len(message.translate(None, _PLAIN)) > len(message):
        return None
    model = load_model()
    context, low, width, bits = model.start(), 0, 1, 0
    for symbol in (*message, BOUNDARY):
        below, above = model.predict(context)[symbol : symbol + 2].tolist()
        low, width, bits = (low << TOTAL_BITS) + width * below, width * (above - below), bits + TOTAL_BITS
        if bits - width.bit_length() > 8 * limit:
            return None
        context = model.advance(context, symbol)
    for size in range(MIN_STREAM_BYTES, limit + 1):
        places = 8 * size - _MARK_BITS
        point = -(-low << places >> bits)  # rounded up
        if point << bits < low + width << places:
            stream = point.to_bytes(size, "big")
            return bytes([stream[0] >> 1 << 3 | _MARK | stream[0] & 1]) + stream[1:]
    return None


def decode(packed: bytes) -> bytes:
    stream = bytes([packed[0] >> 3 << 1 | packed[0] & 1]) + packed[1:_MAX_STREAM_BYTES]
    # The point's place within the interval so far is offset / width.
    offset, width = int.from_bytes(stream, "big"), 1 << 8 * len(stream) - _MARK_BITS
    model, message = load_model(), bytearray()
    context = model.start()
    while len(message) <= MAX_ENGLISH_BYTES:
        edges = model.predict(context)
        offset <<= TOTAL_BITS
        symbol = int(edges.searchsorted(offset // width, "right")) - 1
        if symbol == BOUNDARY and message:
            return bytes(message)
        if symbol in (BOUNDARY, 256):
            break
        below, above = edges[symbol : symbol + 2].tolist()
        offset, width = offset - width * below, width * (above - below)
        message.append(symbol)
        context = model.advance(context, symbol)
    raise InputError("The message is authentic, but its compression is invalid or newer: upgrade stegokit.")
