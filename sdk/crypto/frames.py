"""The frame that all image carriers hold: an encrypted header block, and an encrypted, LDPC-coded body.

Both look uniformly random without the key, and neither repeats between carriers.
"""

import math
import struct
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from numpy.typing import NDArray

from stegokit.arrays import Bits
from stegokit.coding import ldpc
from stegokit.coding.ldpc import Llrs
from stegokit.crypto.compression import MAX_MESSAGE_BYTES, Payload, decompress
from stegokit.crypto.keys import Key, require_key
from stegokit.crypto.keystream import Keystream
from stegokit.errors import InputError, NoMessageError

FRAME_VERSION = 1
HEADER_BITS = 128
TAG_BYTES = 16

_LAST_VERSION = 4
_NONCE_BYTES = 8
_HEADER = struct.Struct(f">{_NONCE_BYTES}s3sBI")  # nonce, zeros, version and compression flag, length
_ZEROS = bytes(3)


def as_signs(bits: Bits) -> NDArray[np.int8]:
    """Turn zeros into +1 and ones into -1, in place."""
    signs = bits.view(np.int8)
    signs *= -2
    signs += 1
    return signs


def message_room(coded_bits: int, rate: float) -> int:
    """Message bytes that fit in so many coded bits, after the authentication tag."""
    return room_in_body(data_room(coded_bits, rate))


def room_in_body(body_bytes: int) -> int:
    """Message bytes that a body holds. Negative if not even an empty message fits."""
    return min(MAX_MESSAGE_BYTES, body_bytes - TAG_BYTES)


def data_room(coded_bits: int, rate: float) -> int:
    """Data bytes that fit in so many coded bits at this code rate."""
    return math.floor(coded_bits * _exact(rate) / 8)


def coded_length(data_bytes: int, rate: float) -> int:
    """The fewest bits that hold so many bytes at this code rate."""
    return math.ceil(8 * data_bytes / _exact(rate))


@lru_cache
def _exact(rate: float) -> Fraction:
    """The fraction that a rate stands for, so that no length depends on a float's rounding."""
    return Fraction(rate).limit_denominator(1000)


@dataclass(frozen=True)
class Frame:
    """One message's header fields and keys. `carrier` labels key derivation, so each kind has its own."""

    key: Key
    carrier: str
    header: bytes
    length: int
    compressed: bool
    version: int = FRAME_VERSION  # a carrier with several layouts tells them apart by it

    @classmethod
    def fresh(cls, key: Key, carrier: str, payload: Payload, version: int = FRAME_VERSION) -> "Frame":
        """Make the header for a new message, with a random nonce."""
        require_key(key)
        flags = version << 1 | payload.compressed
        fields = _HEADER.pack(key.nonce(_NONCE_BYTES), _ZEROS, flags, len(payload.data))
        header = _header_cipher(key, carrier).encryptor().update(fields)
        return cls(key, carrier, header, len(payload.data), payload.compressed, version)

    @classmethod
    def read(
        cls, key: Key, carrier: str, header: bytes, capacity: int, newest: int = FRAME_VERSION
    ) -> "Frame":
        """Decrypt a header block. Nearly every wrong key or empty carrier raises `NoMessageError` here."""
        _, zeros, flags, length = _HEADER.unpack(_header_cipher(key, carrier).decryptor().update(header))
        version = flags >> 1
        # Only a few later versions count, or random bits would too often look like a newer header.
        if zeros == _ZEROS and newest < version <= _LAST_VERSION:
            raise InputError("This carrier was made by a newer stegokit: upgrade to read it.")
        if zeros != _ZEROS or not FRAME_VERSION <= version <= newest or length > capacity:
            raise NoMessageError
        return cls(key, carrier, header, length, bool(flags & 1), version)

    @property
    def header_bits(self) -> Bits:
        return np.unpackbits(np.frombuffer(self.header, np.uint8))

    @property
    def body_bytes(self) -> int:
        return self.length + TAG_BYTES

    def coded_bits(self, rate: float) -> int:
        """The body's length after error-correction coding."""
        return coded_length(self.body_bytes, rate)

    def keystream(self, purpose: str, page: int = 0) -> Keystream:
        """A keystream that is unique to this frame, purpose and page."""
        return Keystream(self.key, self.carrier, purpose.encode(), self.header, page.to_bytes(4, "big"))

    def seal(self, payload: Payload) -> bytes:
        """Encrypt and authenticate the payload. The result is the body, before error correction."""
        return self._cipher().encrypt(payload.data, [self.header])

    def unseal(self, body: bytes) -> bytes:
        """Return the message in a body, or raise `NoMessageError` if it is not authentic."""
        try:
            data = self._cipher().decrypt(body, [self.header])
        except InvalidTag:
            raise NoMessageError from None
        return decompress(data) if self.compressed else data

    def protect(self, data: bytes, length: int, page: int = 0) -> Bits:
        """LDPC-code the body, or one page of it, to `length` bits, and XOR a keystream (whitening)."""
        bits = ldpc.encode(data, length)
        bits ^= self.keystream("whitening", page).bits(length)
        return bits

    def recover(self, llrs: Llrs, data_bytes: int, page: int = 0, threads: int | None = 1) -> bytes:
        """Undo `protect` from LLRs, each ln(P(0) / P(1)), or raise `NoMessageError`."""
        signs = as_signs(self.keystream("whitening", page).bits(len(llrs)))
        data = ldpc.decode(llrs * signs, data_bytes, threads)
        if data is None:
            raise NoMessageError
        return data

    def encode(self, payload: Payload, length: int) -> Bits:
        """`seal`, then `protect`."""
        return self.protect(self.seal(payload), length)

    def decode(self, llrs: Llrs, threads: int | None = 1) -> bytes:
        """`recover`, then `unseal`."""
        return self.unseal(self.recover(llrs, self.body_bytes, threads=threads))

    def _cipher(self) -> AESSIV:
        return AESSIV(
            self.key.derive(self.carrier, b"body mac") + self.key.derive(self.carrier, b"body cipher")
        )


def _header_cipher(key: Key, carrier: str) -> Cipher[modes.ECB]:
    require_key(key)
    # ECB is safe here: the header is a single block with a fresh nonce inside.
    return Cipher(algorithms.AES(key.derive(carrier, b"header")), modes.ECB())
