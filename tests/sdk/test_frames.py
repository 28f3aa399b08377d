import zlib
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stegokit import CapacityError, InputError, NoMessageError
from stegokit.coding import ldpc
from stegokit.crypto import compression
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import Frame, message_room


def send(message, key):
    payload = Payload.of(message)
    frame = Frame.fresh(key, "test", payload)
    return frame, 5 - 10 * frame.encode(payload, frame.coded_bits(0.5)).astype(np.float32)


@given(st.binary(max_size=400), st.integers(1, 20))
def test_any_message_comes_back(key, piece, repeats):
    frame, llrs = send(piece * repeats, key)
    assert Frame.read(key, "test", frame.header, 10**4).decode(llrs) == piece * repeats


@given(st.integers(1000, 10**7), st.floats(ldpc.MIN_RATE, ldpc.MAX_RATE))
def test_the_room_is_the_longest_message_that_fits(key, coded_bits, rate):
    room = message_room(coded_bits, rate)
    full, too_long = (Frame(key, "test", b"", length, False) for length in (room, room + 1))
    assert full.coded_bits(rate) <= coded_bits < too_long.coded_bits(rate)


def test_a_header_opens_only_for_its_key_carrier_and_size(key, other_key):
    frame, _ = send(b"0123456789", key)
    assert Frame.read(key, "test", frame.header, 10) == frame
    for arguments in ((other_key, "test", 99), (key, "other", 99), (key, "test", 9)):
        with pytest.raises(NoMessageError):
            Frame.read(*arguments[:2], frame.header, arguments[2])


def test_a_valid_codeword_with_changed_contents_is_not_a_message(key):
    frame, llrs = send(b"pay 10", key)
    change = ldpc.encode(bytes(frame.body_bytes - 1) + b"\1", len(llrs))
    forged = llrs * (1 - 2 * change.astype(np.float32))
    assert frame.recover(forged, frame.body_bytes) != frame.recover(llrs, frame.body_bytes)
    with pytest.raises(NoMessageError):
        frame.decode(forged)


def test_no_bit_is_constant_under_one_key_and_message(key, seeded_nonces):
    sent = [send(bytes(8), key) for _ in range(400)]
    ones = np.mean([np.r_[frame.header_bits, llrs < 0] for frame, llrs in sent], axis=0)
    assert np.abs(ones - 0.5).max() < 0.12


def test_a_newer_frame_asks_for_an_upgrade(key):
    frame = Frame.fresh(key, "test", Payload.of(b""), version=2)
    assert Frame.read(key, "test", frame.header, 99, newest=2) == frame
    with pytest.raises(InputError, match="upgrade"):
        Frame.read(key, "test", frame.header, 99)


def test_compression_is_used_only_when_shorter(rng):
    noise = rng.bytes(100_000)
    assert Payload.of(noise) == Payload(noise, False)
    assert len(Payload.of(noise + bytes(100_000)).data) < 102_000


def test_limits_hold_before_and_after_compression(monkeypatch):
    monkeypatch.setattr(compression, "MAX_MESSAGE_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        Payload.of(bytes(1001))
    with pytest.raises(InputError, match="more than"):
        compression.decompress(zlib.compress(bytes(1001))[2:-4])
    with pytest.raises(InputError, match="encode text"):
        Payload.of("text")


@pytest.mark.parametrize("piece", [b"\0", b"0123456789abcdef" * 40, np.random.default_rng(0).bytes(20_000)])
def test_a_hopeless_message_is_refused_before_much_of_it_is_compressed(piece, monkeypatch):
    monkeypatch.setattr(zlib, "compressobj", None)
    with pytest.raises(CapacityError, match="holds 512 bytes") as refusal:
        Payload.fitting(piece * (2**20 // len(piece)), 512, "this cover")
    assert refusal.value.capacity == 512


def test_compression_stops_once_its_output_is_past_the_capacity(rng, monkeypatch):
    deflater, taken = zlib.compressobj, []

    def counting(**options):
        real = deflater(**options)
        return Mock(compress=lambda data: taken.append(len(data)) or real.compress(data), flush=real.flush)

    monkeypatch.setattr(zlib, "compressobj", counting)
    with pytest.raises(CapacityError):
        Payload.fitting(rng.bytes(2**22).hex().encode(), 20_000, "this cover")
    assert sum(taken) < 2**20
