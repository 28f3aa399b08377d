import sys

import pytest

import stegokit
from stegokit.media.text import decode_text


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("Zo\u00eb\u2019s".encode("cp1252"), "Zo\u00eb\u2019s"),
        (b"It\x92s " + "Zo\u00eb.".encode(), "It\u2019s Zo\u00eb."),
        (b"\xef\xbb\xbfa\x81b", "a\ufffdb"),
        ("Zo\u00eb".encode("utf-16") + b"\n", "Zo\u00eb\ufffd"),
    ],
)
def test_an_invalid_byte_affects_no_other_character(data, text):
    assert decode_text(data) == text


def test_invalid_bytes_do_not_each_cost_a_python_call():
    events = []
    sys.setprofile(lambda *event: events.append(event))
    try:
        text = decode_text(b"\xe9" * 10_000)
    finally:
        sys.setprofile(None)
    assert text == "\u00e9" * 10_000
    assert len(events) < 100


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_text_with_utf_16_appended_is_still_read(key, encoding):
    text = stegokit.embed(b"hi", key, format="txt").text
    file = f"{text}\n".encode(encoding) + "Regards, Ann".encode("utf-16-le")  # as PowerShell's >> adds it
    assert stegokit.extract(file, key) == b"hi"


def test_a_jpeg_that_opens_with_a_long_comment_is_not_text(key, photo):
    jpeg = stegokit.embed(b"hi", key, photo[:128, :128], format="jpeg").to_bytes()
    assert stegokit.extract(jpeg[:2] + b"\xff\xfe\x08\x02" + b"a" * 2048 + jpeg[2:], key) == b"hi"
