"""The text frame, as a string of zeros and ones: a header, a tag and an encrypted body.

Each bit costs a third of a word, so this is smaller than a picture's frame. The tag is a truncated HMAC that
is also the cipher's synthetic IV (SIV). The coder supplies the nonce, and encrypts the header.
"""

import hmac
from dataclasses import dataclass

import numpy as np

from stegokit.crypto import compression
from stegokit.crypto.keys import Key
from stegokit.crypto.keystream import Keystream

MAX_PAYLOAD_BYTES = 2**17
NONCE_BITS = 48
VERSION = 1
VERSION_BITS = 7  # wide, so that it doubles as a sync word that marks the start of a frame
_TAG_BYTES = 8
MAX_HEADER_BITS = 48


def to_bits(data: bytes) -> str:
    return format(int.from_bytes(b"\1" + data, "big"), "b")[1:]


def to_bytes(bits: str) -> bytes:
    return int(bits or "0", 2).to_bytes(len(bits) // 8, "big")


@dataclass(frozen=True)
class Header:
    compressed: bool
    size: int

    @property
    def bits(self) -> str:
        """The version, the flag, and the size plus one in Elias gamma code."""
        number = f"{self.size + 1:b}"
        return f"{VERSION:0{VERSION_BITS}b}{self.compressed:d}{'0' * (len(number) - 1)}{number}"

    @property
    def frame_bits(self) -> int:
        return len(self.bits) + 8 * (_TAG_BYTES + self.size)

    @classmethod
    def read(cls, leading: int) -> "Header | None":
        """The header that starts these `MAX_HEADER_BITS` bits, if one does."""
        if leading >> MAX_HEADER_BITS - VERSION_BITS != VERSION:
            return None
        bits = f"{leading:0{MAX_HEADER_BITS}b}"
        flag, gamma = bits[VERSION_BITS], bits[VERSION_BITS + 1 :]
        zeros = gamma.find("1")
        if not 0 <= zeros < MAX_PAYLOAD_BYTES.bit_length():
            return None
        return cls(flag == "1", int(gamma[: 2 * zeros + 1], 2) - 1)


class Payload:
    """A compressed message. It is sealed later, because the opening of the text is the nonce."""

    def __init__(self, message: bytes, key: Key, *, compress: bool = True) -> None:
        fitted = compression.Payload.fitting(message, MAX_PAYLOAD_BYTES, "a text", compress=compress)
        self.key, self._data, self._header = key, fitted.data, Header(fitted.compressed, len(fitted.data))

    @property
    def frame_bits(self) -> int:
        return self._header.frame_bits

    def seal(self, nonce: bytes) -> str:
        tag = _tag(self._header, self._data, self.key, nonce)
        body = _crypt(self._data, self.key, nonce, tag)
        return self._header.bits + to_bits(tag + body)


def unseal(header: Header, bits: str, key: Key, nonce: bytes) -> bytes | None:
    """The message in the frame that `bits` start with, if it is whole and authentic."""
    if len(bits) < header.frame_bits:
        return None
    sealed = to_bytes(bits[len(header.bits) : header.frame_bits])
    tag = sealed[:_TAG_BYTES]
    data = _crypt(sealed[_TAG_BYTES:], key, nonce, tag)
    if not hmac.compare_digest(tag, _tag(header, data, key, nonce)):
        return None
    return compression.decompress(data) if header.compressed else data


def _tag(header: Header, data: bytes, key: Key, nonce: bytes) -> bytes:
    return key.derive("text tag", nonce, header.bits.encode(), data)[:_TAG_BYTES]


def _crypt(data: bytes, key: Key, nonce: bytes, tag: bytes) -> bytes:
    if not data:  # common among the false headers that a search checks
        return data
    stream = Keystream(key, "text body", nonce, tag).octets(len(data))
    return (np.frombuffer(data, np.uint8) ^ stream).tobytes()
