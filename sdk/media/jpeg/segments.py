"""A JPEG file as a list of marker segments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from stegokit.errors import InputError

SOF_BASELINE, SOF_EXTENDED, SOF_PROGRESSIVE = 0xC0, 0xC1, 0xC2
DHT, RST0, EOI, SOS, DQT, DRI = 0xC4, 0xD0, 0xD9, 0xDA, 0xDB, 0xDD
APP0, APP1, APP2, APP14, APP15, COM = 0xE0, 0xE1, 0xE2, 0xEE, 0xEF, 0xFE
EXIF, XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"  # how an APP1 segment starts

_START, _END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # a restart marker belongs to its scan
_MAX_SEGMENTS = 20_000


class JpegError(InputError):
    """The coefficients of this file cannot be read."""


class TruncatedError(JpegError):
    def __init__(self, text: str = "The JPEG is truncated: it ends before its picture does.") -> None:
        super().__init__(text)


def scan_ends_early() -> TruncatedError:
    return TruncatedError("The JPEG is truncated or damaged: a scan ends before its picture does.")


def damaged(cause: str) -> JpegError:
    return JpegError(f"The JPEG is damaged: {cause}.")


@dataclass(frozen=True)
class Segment:
    marker: int
    body: bytes
    coded: bytes = b""  # the entropy-coded data that follows a scan's header

    @property
    def is_metadata(self) -> bool:
        return APP0 <= self.marker <= APP15 or self.marker == COM

    def is_app(self, marker: int, signature: bytes) -> bool:
        return self.marker == marker and self.body.startswith(signature)

    def to_bytes(self) -> bytes:
        return bytes([0xFF, self.marker]) + (len(self.body) + 2).to_bytes(2, "big") + self.body + self.coded


def is_jpeg(data: bytes) -> bool:
    return data.startswith(_START + b"\xff")


def split(data: bytes) -> tuple[list[Segment], bytes]:
    """The first picture's segments, and whatever follows its end. Stray bytes between segments are lost."""
    if not is_jpeg(data):
        raise JpegError("The file is not a JPEG.")
    segments: list[Segment] = []
    found = _MARKER.search(data, len(_START))
    while found:
        marker, start = found[0][1], found.end()
        if marker == EOI:
            return segments, data[start:]
        end = start + int.from_bytes(data[start : start + 2], "big")
        if max(end, start + 2) > len(data):
            raise TruncatedError
        if end < start + 2 or len(segments) == _MAX_SEGMENTS:
            raise damaged("its segments do not follow one another")
        found = _MARKER.search(data, end)
        coded = data[end : found.start() if found else None].rstrip(b"\xff") if marker == SOS else b""
        segments.append(Segment(marker, data[start + 2 : end], coded))
    # Some programs leave out the end marker. If more than that is missing, reading the scans will tell.
    return segments, b""


def join(segments: Iterable[Segment]) -> bytes:
    return b"".join([_START, *(segment.to_bytes() for segment in segments), _END])
