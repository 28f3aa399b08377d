"""Text files, as users save them."""

import codecs
from json import detect_encoding


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("stegokit-cp1252", _as_cp1252)


def decode_text(data: bytes) -> str:
    """Read UTF-8 or UTF-16. An invalid byte is read as code page 1252, and affects no other character."""
    return data.decode(detect_encoding(data), "stegokit-cp1252")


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
