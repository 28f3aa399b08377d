"""The paper's coder: write the likeliest token whose id ends in the next bits of the message.

The paper overwrites the low bits of ids already chosen, which gives unrelated tokens. Both forms are
detectable: anyone with the vocabulary can see that the low bits are too uniform.
"""

from itertools import takewhile

import numpy as np

from stegokit.carriers.text.frame import (
    MAX_HEADER_BITS,
    NONCE_BITS,
    Header,
    Payload,
    to_bits,
    to_bytes,
    unseal,
)
from stegokit.carriers.text.sampler import TokenSampler
from stegokit.carriers.text.units import LazyUnits
from stegokit.carriers.text.vocabulary import Vocabulary
from stegokit.crypto.keys import Key
from stegokit.crypto.keystream import Keystream

_TOKEN_BITS = 2
_CLASSES = 1 << _TOKEN_BITS
_CLASS_BITS = [f"{low:0{_TOKEN_BITS}b}" for low in range(_CLASSES)]


def write_greedy(sampler: TokenSampler, payload: Payload) -> str:
    nonce = sampler.rng.bytes(NONCE_BITS // 8)
    bits = to_bits(nonce) + _whiten(payload.seal(nonce), payload.key, nonce)
    ended = False
    for start in range(0, len(bits), _TOKEN_BITS):
        low = int(bits[start : start + _TOKEN_BITS].ljust(_TOKEN_BITS, "0"), 2)
        ended = sampler.append(int(sampler.logits()[low::_CLASSES].argmax()) * _CLASSES + low)
    while not ended:
        ended = sampler.sample_token()
    return sampler.text


def read_greedy(units: LazyUnits, key: Key, vocabulary: Vocabulary) -> bytes | None:
    def leading(count: int) -> str:
        """The first `count` bits, or as many as come before a word that the writer does not have."""
        ids = vocabulary.writable
        words = takewhile(ids.__contains__, units.between(0, -(-count // _TOKEN_BITS)))
        return "".join([_CLASS_BITS[ids[word] % _CLASSES] for word in words])

    bits = leading(NONCE_BITS + MAX_HEADER_BITS)
    if len(bits) < NONCE_BITS + MAX_HEADER_BITS:
        return None
    nonce = to_bytes(bits[:NONCE_BITS])
    header = Header.read(int(_whiten(bits[NONCE_BITS:], key, nonce), 2))
    if header is None:
        return None
    frame = _whiten(leading(NONCE_BITS + header.frame_bits)[NONCE_BITS:], key, nonce)
    return unseal(header, frame, key, nonce)


def _whiten(bits: str, key: Key, nonce: bytes) -> str:
    """XOR with a keystream. Anyone can read a greedy text's bits, so its header must be hidden too."""
    mask = Keystream(key, "text greedy", nonce).bits(len(bits))
    return (np.frombuffer(bits.encode(), np.uint8) ^ mask).tobytes().decode()
