import sys

import pytest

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
