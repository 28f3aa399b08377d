import numpy as np
import pytest

from stegokit import CapacityError, Key
from stegokit.carriers.text.frame import MAX_HEADER_BITS, MAX_PAYLOAD_BYTES, Header, Payload, unseal


def opened(bits, key, nonce):
    header = Header.read(int(bits[:MAX_HEADER_BITS].ljust(MAX_HEADER_BITS, "0"), 2))
    return None if header is None else unseal(header, bits, key, nonce)


@pytest.mark.parametrize("size", [0, 1, 2, 127, 128, MAX_PAYLOAD_BYTES])
def test_round_trip_with_bits_after_the_frame(size, key):
    message = np.random.default_rng(0).bytes(size)
    assert opened(Payload(message, key).seal(b"nonce") + "0110", key, b"nonce") == message


def test_a_message_is_compressed_when_that_is_shorter(key):
    bits = Payload(b"ab" * 5000, key).seal(b"nonce")
    assert len(bits) < 500
    assert opened(bits, key, b"nonce") == b"ab" * 5000


def test_every_bit_the_nonce_and_the_key_are_checked(key):
    bits = Payload(b"hi", key).seal(b"nonce")
    for at, bit in enumerate(bits):
        assert opened(f"{bits[:at]}{1 - int(bit)}{bits[at + 1 :]}", key, b"nonce") is None
        assert opened(bits[:at], key, b"nonce") is None
    assert opened(bits, key, b"other") is None
    assert opened(bits, Key(bytes(32)), b"nonce") is None


def test_too_long_a_message_says_what_fits(key):
    with pytest.raises(CapacityError) as caught:
        Payload(np.random.default_rng(0).bytes(MAX_PAYLOAD_BYTES + 1), key)
    assert caught.value.capacity == MAX_PAYLOAD_BYTES
