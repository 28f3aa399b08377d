"""Text files, as users save them."""

from json import detect_encoding

# "surrogateescape" keeps an invalid byte as a code point of its own, from U+DC80 to U+DCFF.
_ESCAPED_TO_CP1252 = dict(enumerate(bytes(range(128, 256)).decode("cp1252", "replace"), 0xDC80))


def decode_text(data: bytes) -> str:
    """Read UTF-8 or UTF-16. An invalid byte is read as code page 1252, and affects no other character."""
    encoding = detect_encoding(data)
    if not encoding.startswith("utf-8"):
        return data.decode(encoding, "replace")
    return data.decode(encoding, "surrogateescape").translate(_ESCAPED_TO_CP1252)


def check_one_encoding(data: bytes) -> None:
    """Raise `ValueError` for a file that is partly Unicode and partly not: its letters are ambiguous."""
    encoding = detect_encoding(data)
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        if not data.decode(encoding, "ignore").isascii():
            line = error.object[: error.start].decode(error.encoding).count("\n") + 1
            raise ValueError(
                f"its encoding is mixed: line {line} has the byte {error.object[error.start]:#04x}, which is "
                f"not {error.encoding.upper()} as other letters are. Fix that, or save the file as UTF-8."
            ) from error
