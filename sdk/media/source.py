"""A cover or carrier as the caller gave it, read and decoded only as far as a codec asks."""

import codecs
import os
import re
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Protocol, TypeVar, cast, runtime_checkable

import numpy as np
from PIL import Image

from stegokit.errors import InputError
from stegokit.media.files import PathName, Readable, as_path, read_file, read_start
from stegokit.media.formats import Format
from stegokit.media.pictures import (
    MAX_FILE_BYTES,
    Picture,
    Pixels,
    read_picture,
    read_reduced,
    refuse_motion_jpeg,
    unread_jpeg,
)
from stegokit.media.text import decode_text

MAX_TEXT_LENGTH = 2**23  # characters, or the bytes of a file

_HEAD_BYTES = 1024
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LOSSLESS_SIGNATURES: dict[bytes, Format] = {b"II": "tiff", b"MM": "tiff", b"BM": "bmp"}
# An early zero byte, or the signature of a format that may have none. A later one may be added UTF-16.
_BINARY = re.compile(rb".{0,63}\0|\xff\xd8\xff|GIF8[79]a|P[1-6]\s+(#|\d+\s+\d)|RIFF.{4}WEBPVP8", re.DOTALL)
# A signature whose bytes above 127 were widened or became question marks, or that follows a byte-order mark.
_PICTURE_AS_TEXT = re.compile(
    rb"(\?|[\x80-\xff]{2,6})PNG\r?\n|(\?{4}|[\x20-\xff]{8,16})\0.{1,3}(JFIF|Exif)\0"
    rb"|\xef\xbb\xbf(RIFF.{4,16}WEBP|II\*\0|MM\0\*)",
    re.DOTALL,
)

_Value = TypeVar("_Value")


@runtime_checkable
class HasSource(Protocol):
    """What `embed` returns."""

    def as_source(self) -> "Source": ...


TextSource = PathName | bytes | bytearray | memoryview | Readable | HasSource
ImageSource = TextSource | Image.Image | Pixels | Picture


class Source:
    """Holds a file on disk, a file's bytes, a picture in memory or a string. One call makes and uses it."""

    def __init__(self, content: Path | bytes | Image.Image | Pixels | Picture | str) -> None:
        self._content = content
        self._picture: Picture | None = None
        self._cache: dict[Hashable, object] = {}
        self._text = content if isinstance(content, str) else None
        self.name = str(content) if isinstance(content, Path) else "The input"
        self._data = content if isinstance(content, bytes) else None
        self._head = read_start(content, _HEAD_BYTES) if isinstance(content, Path) else self._data or b""
        self._head = self._head[:_HEAD_BYTES]
        self._refuse_reencoded()
        if self.is_jpeg and isinstance(content, Path):
            refuse_motion_jpeg(content)

    @classmethod
    def of(cls, given: ImageSource, *, str_is_text: bool = False) -> "Source":
        """A `str` is a file's name, unless `str_is_text`."""
        if isinstance(given, Image.Image) and (file := unread_jpeg(given)):
            return cls(file)  # its coefficients may hold a message, or can take one
        if isinstance(given, np.ndarray | Image.Image | Picture) or (str_is_text and isinstance(given, str)):
            return cls(given)
        if isinstance(given, bytes | bytearray | memoryview):
            return cls(bytes(given))
        if isinstance(given, str | os.PathLike) and os.path.isfile(path := as_path(given)):
            return cls(path)
        if isinstance(given, HasSource):
            return given.as_source()
        if isinstance(given, str | os.PathLike | Readable):  # a pipe can be read only once
            return cls(read_file(given, MAX_FILE_BYTES))
        raise InputError(
            "A cover or carrier is a path, an open file, a file's bytes, a PIL image, a uint8 array "
            f"or what embed returned, not {type(given).__name__}."
        )

    def as_source(self) -> "Source":
        return self

    @property
    def is_text(self) -> bool:
        if isinstance(self._content, str) or self._head.startswith(_UTF16_MARKS):
            return True
        return bool(self._head) and not _BINARY.match(self._head)

    @property
    def is_jpeg(self) -> bool:
        """Whether `data` is a JPEG file."""
        return self._head.startswith(b"\xff\xd8\xff")

    @property
    def is_lossy(self) -> bool:
        """Whether it was stored as JPEG, HEIC, AVIF or lossy WebP."""
        if isinstance(self._content, Image.Image):
            return self._content.format in ("JPEG", "MPO", "HEIF", "AVIF")
        if self._head[8:12] == b"WEBP":
            return b"VP8L" not in self.data
        return self.is_jpeg or self._head[4:8] == b"ftyp"

    @property
    def lossless_format(self) -> Format:
        """The file's own format, if stegokit writes it without loss, and otherwise PNG."""
        if self._head[8:12] == b"WEBP" and not self.is_lossy:
            return "webp-lossless"
        return _LOSSLESS_SIGNATURES.get(self._head[:2], "png")

    @property
    def data(self) -> bytes:
        """The file's bytes: none, for a picture or string in memory."""
        if self._data is None and isinstance(self._content, Path):
            self._data = read_file(self._content, MAX_FILE_BYTES)
        return self._data or b""

    @property
    def picture(self) -> Picture:
        """The pixels as a viewer shows them."""
        if isinstance(self._content, str):
            raise InputError("This is text, and the model reads pictures.")
        if self._picture is None:
            self._picture = read_picture(self._content)
        return self._picture

    @property
    def text(self) -> str:
        if self._text is None:
            if not isinstance(self._content, Path | bytes):
                raise InputError("This is a picture, and the model reads text.")
            data = self._content
            data = read_file(data, MAX_TEXT_LENGTH) if isinstance(data, Path) else data
            self._check_text_length(len(data))
            self._text = decode_text(data)
        self._check_text_length(len(self._text))
        return self._text

    def as_cover_for(self, format: Format) -> "Source":
        """In sRGB, if viewers of `format` would miss its colour space: any in BMP, and HDR outside PNG."""
        if format == "png" or (self.is_jpeg and format != "bmp"):
            return self
        space = self.picture.metadata.colour_space
        return Source(self.picture.in_srgb()) if space.is_hdr or (space.profile and format == "bmp") else self

    def reduced(self, side: int) -> "Source":
        """For a search that survives resizing: a large JPEG, decoded at a smaller size of at least `side`."""
        if self._picture or not self.is_jpeg:
            return self
        return self.cached(("reduced", side), lambda: Source(read_reduced(self.data, side, self.name)))

    def cached(self, name: Hashable, make: Callable[[], _Value]) -> _Value:
        """Keep a codec's work on this source for its later passes and keys. It ends with the call."""
        if name not in self._cache:
            self._cache[name] = make()
        return cast(_Value, self._cache[name])

    def orientations(self) -> Iterator["Source"]:
        """As shown, and then as stored if an EXIF tag turns it: tools copy that tag onto upright carriers."""
        yield self
        if stored := self.picture.as_stored():
            yield Source(stored)

    def _check_text_length(self, length: int) -> None:
        if length > MAX_TEXT_LENGTH:
            raise InputError(f"{self.name} is longer than the limit of {MAX_TEXT_LENGTH:,} characters.")

    def _refuse_reencoded(self) -> None:
        in_utf16 = self._head.startswith(_UTF16_MARKS) and "\0" in self._head.decode("utf-16", "replace")
        if in_utf16 or _PICTURE_AS_TEXT.match(self._head):
            raise InputError(
                f"{self.name} is a picture that was re-encoded as {'UTF-16 text' if in_utf16 else 'text'}, "
                "as PowerShell's > and | do. That destroys it: name the files, with -o for the output."
            )
