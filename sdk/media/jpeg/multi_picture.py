"""The Multi-Picture Format (CIPA DC-007): an index in the first picture, to others that follow its end."""

import struct
from dataclasses import dataclass, replace

from stegokit.media.jpeg.segments import APP2, Segment, join
from stegokit.media.jpeg.structure import Structure

_SIGNATURE = b"MPF\0"
_VERSION_TAG, _COUNT_TAG, _ENTRIES_TAG = 0xB000, 0xB001, 0xB002
_ENTRY = "IIIHH"  # kind, size, offset from the index, and two dependent pictures
_PRIMARY = 0x030000


@dataclass(frozen=True)
class _Index:
    position: int  # among the segments
    entry_format: struct.Struct
    entries: range  # where each lies in the segment's body


def further_pictures(original: Structure) -> list[bytes]:
    """Each starts where the index says, and runs to the end of the file."""
    if not (index := _index_in(original.segments)):
        return []
    body, origin = original.segments[index.position].body, _trailer_offset(original, index)
    offsets = [index.entry_format.unpack_from(body, at)[2] for at in index.entries[1:]]
    return [original.trailer[offset - origin :] for offset in offsets[:8] if offset >= origin]


def with_trailer(segments: list[Segment], original: Structure) -> bytes:
    """These segments and all that followed the original's, with any index moved to match."""
    if not (index := _index_in(segments)):
        return join(segments) + original.trailer
    length, body = len(join(segments)), bytearray(segments[index.position].body)
    growth = length - (len(original.data) - len(original.trailer))
    shift = length - _origin(segments, index.position) - _trailer_offset(original, index)
    for at in index.entries:
        kind, size, offset, *rest = index.entry_format.unpack_from(body, at)
        size, offset = (size, offset + shift) if offset else (size + growth, 0)
        index.entry_format.pack_into(body, at, kind, size % 2**32, offset % 2**32, *rest)
    mended = replace(segments[index.position], body=bytes(body))
    return join([*segments[: index.position], mended, *segments[index.position + 1 :]]) + original.trailer


def with_second_picture(segments: list[Segment], position: int, second: bytes) -> bytes:
    """A file of two pictures, with a new index at this position among the first one's segments."""

    def first(length: int) -> bytes:
        tags = struct.pack(">HHI4s", _VERSION_TAG, 7, 4, b"0100")
        tags += struct.pack(">HHIIHHII", _COUNT_TAG, 4, 1, 2, _ENTRIES_TAG, 7, 32, 50)
        offset = max(0, length - _origin(segments, position))
        entries = struct.pack(">" + 2 * _ENTRY, _PRIMARY, length, 0, 0, 0, 0, len(second), offset, 0, 0)
        index = Segment(APP2, _SIGNATURE + b"MM\0*" + struct.pack(">IH", 8, 3) + tags + bytes(4) + entries)
        return join([*segments[:position], index, *segments[position:]])

    return first(len(first(0))) + second


def _index_in(segments: list[Segment]) -> _Index | None:
    for position, segment in enumerate(segments):
        if segment.is_app(APP2, _SIGNATURE):
            tiff = segment.body[len(_SIGNATURE) :]
            order = "<" if tiff.startswith(b"II") else ">"
            try:
                (directory,) = struct.unpack_from(order + "I", tiff, 4)
                for number in range(*struct.unpack_from(order + "H", tiff, directory)):
                    tag, _, size, start = struct.unpack_from(
                        order + "HHII", tiff, directory + 2 + 12 * number
                    )
                    if tag == _ENTRIES_TAG and start + size <= len(tiff):
                        start += len(_SIGNATURE)
                        return _Index(
                            position, struct.Struct(order + _ENTRY), range(start, start + size - 15, 16)
                        )
            except struct.error:
                return None
    return None


def _origin(segments: list[Segment], position: int) -> int:
    """Where offsets count from, if the index is at this position: past its marker, length and signature."""
    return len(join(segments[:position])) + 2 + len(_SIGNATURE)


def _trailer_offset(original: Structure, index: _Index) -> int:
    origin = original.data.index(original.segments[index.position].body) + len(_SIGNATURE)
    return len(original.data) - len(original.trailer) - origin
