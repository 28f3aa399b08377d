"""Reading a carrier without being told which shipped model made it."""

import codecs
import os
import re
from contextlib import suppress
from functools import cache

from stegokit.carriers.contract import Codec
from stegokit.carriers.results import FILE_FORMATS
from stegokit.crypto.keys import Key
from stegokit.errors import NoMessageError
from stegokit.media.files import as_path, read_file
from stegokit.media.pictures import MAX_FILE_BYTES, ImageSource, read_picture
from stegokit.registry import load, prepare

# In order of how quickly each sees that a picture holds nothing.
_SEARCHES: tuple[tuple[str, dict[str, bool]], ...] = (
    ("clpstnet", {}),
    ("clpstnet-robust", {"search_crops": False}),
    ("glow-terrain", {}),
    ("glow-flowers", {}),
    ("clpstnet-robust", {"search_crops": True}),
)
_NETPBM = re.compile(rb"P[1-6]\s+(#|\d+\s+\d)")


def extract(carrier: ImageSource, key: Key, *, engine: str = "auto", threads: int | None = None) -> bytes:
    """Read the message in a picture, or in a file of either kind, whichever shipped model made it."""
    named_as_picture = False
    if isinstance(carrier, str | os.PathLike):
        named_as_picture = as_path(carrier).suffix.lower() in FILE_FORMATS
        carrier = read_file(carrier, MAX_FILE_BYTES)
    if isinstance(carrier, bytes) and _is_text(carrier):
        try:
            return extract_text(carrier, key)
        except NoMessageError:
            if not named_as_picture:
                raise
    picture = read_picture(carrier)
    for model, options in _SEARCHES:
        with suppress(NoMessageError):
            return _kept(model, engine, threads).extract(picture, key, **options)
    raise NoMessageError


def extract_text(text: str | bytes | os.PathLike[str], key: Key) -> bytes:
    """Read the message in a string, a text file's bytes or a `Path`. Runs no model."""
    from stegokit.carriers.text import receiver

    return receiver.extract_text(text, key)


@cache
def _kept(model: str, engine: str, threads: int | None) -> Codec:
    """A short message needs no graph, so `auto` waits to choose. A named engine must run or raise."""
    return (
        prepare(model, engine, threads) if engine == "auto" else load(model, engine=engine, threads=threads)
    )


def _is_text(data: bytes) -> bool:
    """Every picture format but Netpbm has a zero byte near its start. Text has none, unless it is UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return True
    return bool(data) and b"\0" not in data[:1024] and not _NETPBM.match(data)
