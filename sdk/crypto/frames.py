"""The frame that all image carriers hold: an encrypted header block, and a protected, whitened body.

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
from stegokit.coding.ldpc import SoftBits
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
    return room_in_body(data_room(coded_bits, rate))


def room_in_body(body_bytes: int) -> int:
    """Message bytes that a body holds. Negative if not even an empty message fits."""
    return min(MAX_MESSAGE_BYTES, body_bytes - TAG_BYTES)


def data_room(coded_bits: int, rate: float) -> int:
    return math.floor(coded_bits * _exact(rate) / 8)


def coded_length(data_bytes: int, rate: float) -> int:
    """The fewest bits that hold so many bytes at this code rate."""
    return math.ceil(8 * data_bytes / _exact(rate))


@lru_cache
def _exact(rate: float) -> Fraction:
    """The fraction that a rate stands for, so that no length hangs on a float's rounding."""
    return Fraction(rate).limit_denominator(1000)


@dataclass(frozen=True)
class Frame:
    """What the header tells a receiver. `carrier` names the kind of carrier, and keeps their keys apart."""

    key: Key
    carrier: str
    header: bytes
    length: int
    compressed: bool

    @classmethod
    def fresh(cls, key: Key, carrier: str, payload: Payload) -> "Frame":
        require_key(key)
        flags = FRAME_VERSION << 1 | payload.compressed
        fields = _HEADER.pack(key.nonce(_NONCE_BYTES), _ZEROS, flags, len(payload.data))
        header = _header_cipher(key, carrier).encryptor().update(fields)
        return cls(key, carrier, header, len(payload.data), payload.compressed)

    @classmethod
    def read(cls, key: Key, carrier: str, header: bytes, capacity: int) -> "Frame":
        """Open a header block. Nearly every wrong key and empty carrier stops here."""
        _, zeros, flags, length = _HEADER.unpack(_header_cipher(key, carrier).decryptor().update(header))
        version = flags >> 1
        # Few versions are believed, or a picture with no message would too often pass for a newer one.
        if zeros == _ZEROS and FRAME_VERSION < version <= _LAST_VERSION:
            raise InputError("This carrier was made by a newer stegokit: upgrade to read it.")
        if zeros != _ZEROS or version != FRAME_VERSION or length > capacity:
            raise NoMessageError
        return cls(key, carrier, header, length, bool(flags & 1))

    @property
    def header_bits(self) -> Bits:
        return np.unpackbits(np.frombuffer(self.header, np.uint8))

    @property
    def body_bytes(self) -> int:
        return self.length + TAG_BYTES

    def coded_bits(self, rate: float) -> int:
        return coded_length(self.body_bytes, rate)

    def keystream(self, purpose: str, page: int = 0) -> Keystream:
        """Randomness that is fresh for this frame."""
        return Keystream(self.key, self.carrier, purpose.encode(), self.header, page.to_bytes(4, "big"))

    def seal(self, payload: Payload) -> bytes:
        """The body, without error correction."""
        return self._cipher().encrypt(payload.data, [self.header])

    def unseal(self, body: bytes) -> bytes:
        try:
            data = self._cipher().decrypt(body, [self.header])
        except InvalidTag:
            raise NoMessageError from None
        return decompress(data) if self.compressed else data

    def protect(self, data: bytes, length: int, page: int = 0) -> Bits:
        """The body, or one page of it, coded to `length` bits and whitened."""
        bits = ldpc.encode(data, length)
        bits ^= self.keystream("whitening", page).bits(length)
        return bits

    def recover(self, soft: SoftBits, data_bytes: int, page: int = 0, threads: int | None = 1) -> bytes:
        """Undo `protect` from soft bits, each ln(P(0) / P(1)), or raise `NoMessageError`."""
        signs = as_signs(self.keystream("whitening", page).bits(len(soft)))
        data = ldpc.decode(soft * signs, data_bytes, threads)
        if data is None:
            raise NoMessageError
        return data

    def encode(self, payload: Payload, length: int) -> Bits:
        return self.protect(self.seal(payload), length)

    def decode(self, soft: SoftBits, threads: int | None = 1) -> bytes:
        return self.unseal(self.recover(soft, self.body_bytes, threads=threads))

    def _cipher(self) -> AESSIV:
        return AESSIV(
            self.key.derive(self.carrier, b"body mac") + self.key.derive(self.carrier, b"body cipher")
        )


def _header_cipher(key: Key, carrier: str) -> Cipher[modes.ECB]:
    require_key(key)
    # One block with a fresh nonce inside: the bare block cipher makes all of it look random.
    return Cipher(algorithms.AES(key.derive(carrier, b"header")), modes.ECB())
