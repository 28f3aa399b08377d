"""Text files, as users save them."""

import codecs


def decode_text(data: bytes) -> str:
    """Read UTF-8, or what Windows tools save instead: UTF-16 with its mark, or code page 1252."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:  # perhaps only in a signature that another program added
        return error.object[: error.start].decode() + error.object[error.start :].decode("cp1252", "replace")
