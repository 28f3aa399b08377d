import hashlib
import zlib
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import stegokit
from stegokit import CapacityError, InputError
from stegokit.crypto.compression import Payload, decompress
from stegokit.crypto.english import coder, model

NOTE = b"Meet me at the north gate at six."
KNOWN_ANSWERS = {
    NOTE: "7e15be04384fbc86b685",
    NOTE + b"\r\n": "7e15be04384fbc86b6924b",
    b"Thank you.": "a7b88ef4",
    b"user-48213": "fed6ca921b02924fd7",
    "I\u2019ll be late, don\u2019t wait.\nLove, Zoë".encode(): "6f08b40eaac60f7d566c91c6ba8424cdb3",
}
PROSE = (
    b"The boiler stopped again on Monday, and we have had no hot water since. I tried the reset button, as "
    b"you said, but the light only blinks. Could someone come and look at it this week? Mornings are best. "
)


def unpacked(payload):
    return decompress(payload.data) if payload.compressed else payload.data


def test_the_model_is_frozen():
    digest = hashlib.sha256(model.MODEL_FILE.read_bytes()).hexdigest()
    assert digest == "f2f07777620a9262abbf4f445a725959f07277a6fde7d77df2dd0796ca34dfb7"


@pytest.mark.parametrize(("message", "stream"), KNOWN_ANSWERS.items(), ids=KNOWN_ANSWERS.values())
def test_known_answers(message, stream):
    assert Payload.of(message) == Payload(bytes.fromhex(stream), compressed=True)
    assert decompress(bytes.fromhex(stream)) == message


@given(st.lists(st.sampled_from(PROSE.split()) | st.binary(max_size=2), max_size=30).map(b" ".join))
@example(b"")
@example(NOTE + b"\0")
@example(NOTE + b"\xff")
@example(b"a" * 200)
def test_any_message_comes_back_and_is_never_longer_than_with_deflate(message):
    payload = Payload.of(message)
    assert unpacked(payload) == message
    assert len(payload.data) <= min(len(message), len(zlib.compress(message)[2:-4]))
    assert payload.compressed == (len(payload.data) < len(message))


def test_every_byte_but_zero_can_be_coded():
    message = PROSE * 3 + bytes(range(1, 256))
    assert coder.decode(coder.encode_within(message, len(message))) == message


def test_a_message_at_the_limit_is_coded():
    message = (PROSE * 6)[: coder.MAX_ENGLISH_BYTES]
    assert coder.decode(coder.encode_within(message, len(message))) == message


def test_a_stream_fits_a_capacity_of_exactly_its_length():
    size = len(Payload.of(NOTE).data)
    assert unpacked(Payload.fitting(NOTE, size, "this cover")) == NOTE
    with pytest.raises(CapacityError):
        Payload.fitting(NOTE, size - 1, "this cover")


def test_zeros_may_follow_a_stream():
    assert decompress(Payload.of(NOTE).data + bytes(2**22)) == NOTE


def test_other_messages_never_load_the_model(rng, monkeypatch):
    monkeypatch.setattr(coder, "load_model", None)
    too_long = (PROSE * 6)[: coder.MAX_ENGLISH_BYTES + 1]
    for message in (
        b"",
        b"hi",
        rng.bytes(32),
        NOTE.decode().encode("utf-16"),
        "до встречи".encode(),
        too_long,
    ):
        assert unpacked(Payload.of(message)) == message
    assert Payload.fitting(NOTE, 99, "this cover", compress=False) == Payload(NOTE, compressed=False)


def test_a_receiver_that_knows_only_deflate_refuses_a_stream():
    for stream in KNOWN_ANSWERS.values():
        with pytest.raises(zlib.error, match="invalid block type"):
            zlib.decompress(bytes.fromhex(stream), -zlib.MAX_WBITS)


@given(st.binary(max_size=40))
def test_a_damaged_stream_gives_an_error_or_a_short_message(tail):
    with suppress(InputError):
        assert 0 < len(decompress(b"\x7e" + tail)) <= coder.MAX_ENGLISH_BYTES


@pytest.mark.parametrize("stream", [b"\x06", b"\x06" + bytes(99), b"\xff" * 2**20], ids=len)
def test_a_stream_that_no_sender_writes_is_refused(stream):
    with pytest.raises(InputError, match="upgrade"):
        decompress(stream)


def test_a_stream_that_runs_past_the_limit_is_refused(monkeypatch):
    stream = Payload.of(NOTE).data
    monkeypatch.setattr(coder, "MAX_ENGLISH_BYTES", len(NOTE) - 1)
    with pytest.raises(InputError, match="invalid"):
        decompress(stream)


@pytest.mark.slow
def test_the_search_of_a_text_finds_the_shortest_stream(key, seeded_sender):
    message = b"Thanks!"
    assert len(Payload.of(message).data) == coder.MIN_STREAM_BYTES
    text = stegokit.load("text-vae").embed(message, key).text
    assert stegokit.extract(f"Some words were added above. {text}".encode(), key) == message
