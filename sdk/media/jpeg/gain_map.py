"""An HDR gain map: a second JPEG that says how much brighter to show each part of the first.

Apple, Google's Ultra HDR and ISO 21496-1 each announce it in their own way.
"""

import struct
from collections.abc import Iterator

from stegokit.media.jpeg.multi_picture import further_pictures, with_second_picture
from stegokit.media.jpeg.segments import APP1, APP2, XMP, JpegError, Segment, join, split
from stegokit.media.jpeg.structure import Structure

_ISO = b"urn:iso:std:iso:ts:21496:-1\0"
_ISO_VERSION_BYTES = 4
_ULTRA_HDR, _APPLE = b"http://ns.adobe.com/hdr-gain-map/1.0/", b"urn:com:apple:photo:2020:aux:hdrgainmap"
_NAMESPACES = (
    _ULTRA_HDR.decode(),
    *(f"http://ns.apple.com/{name}/1.0/" for name in ("pixeldatainfo", "HDRGainMap", "HDRToneMap")),
)
_APPLE_NOTE = b"Apple iOS\0\0\x01MM"
_APPLE_HEADROOM_TAGS = (33, 48)
_SIGNED_RATIO = 10
_DIRECTORY = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:Container="http://ns.google.com/photos/1.0/container/" '
    'xmlns:Item="http://ns.google.com/photos/1.0/container/item/" '
    'xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"><Container:Directory><rdf:Seq>'
    '<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/>'
    "</rdf:li>"
    '<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="GainMap" Item:Mime="image/jpeg" '
    'Item:Length="{length}"/></rdf:li></rdf:Seq></Container:Directory></rdf:Description></rdf:RDF></x:xmpmeta>'
)


def find(original: Structure) -> list[Segment] | None:
    """All of the gain map's segments."""
    # An editor may have lost the index, or left it stale, and the map usually comes first.
    for picture in [*further_pictures(original), original.trailer]:
        try:
            segments, _ = split(picture)
        except JpegError:
            continue
        if any(_marks_a_map(each) for each in segments):
            return segments
    return None


def parameters(segment: Segment) -> Iterator[Segment]:
    """What one of a map's segments says of how to apply it. Its XMP may also hold a location or thumbnail."""
    if segment.is_app(APP2, _ISO):
        yield segment
    elif segment.is_app(APP1, XMP):
        from stegokit.media.jpeg.xmp import only_namespaces  # few covers need an XML parser

        if packet := only_namespaces(segment.body[len(XMP) :], _NAMESPACES):
            yield Segment(APP1, XMP + packet)


def attach(segments: list[Segment], gains: list[Segment], original: Structure) -> bytes:
    """A file of the picture in `segments` and its gain map, announced as the `original` did."""
    second = join(gains)
    notices = [each for each in original.segments if each.is_app(APP2, _ISO)]
    if any(_mentions(each, _ULTRA_HDR) for each in gains):
        # The cover's own XMP may also hold a location, and list a video that is now gone.
        notices.insert(0, Segment(APP1, XMP + _DIRECTORY.format(length=len(second)).encode()))
    start = next(place for place, each in enumerate(segments) if not each.is_metadata)
    return with_second_picture([*segments[:start], *notices, *segments[start:]], start + len(notices), second)


def headroom_note(note: object) -> bytes:
    """An Apple maker note, cut down to the two numbers from which viewers work out the map's strength."""
    if not (isinstance(note, bytes) and note.startswith(_APPLE_NOTE)):
        return b""
    start = len(_APPLE_NOTE) + 2
    table = note[start:][: 12 * int.from_bytes(note[start - 2 : start], "big")]
    ratios = {
        tag: note[offset : offset + 8].ljust(8, b"\0")
        for tag, kind, _, offset in struct.iter_unpack(">HHII", table[: len(table) // 12 * 12])
        if tag in _APPLE_HEADROOM_TAGS and kind == _SIGNED_RATIO
    }
    first = start + 12 * len(ratios) + 4
    entries = (
        struct.pack(">HHII", tag, _SIGNED_RATIO, 1, first + 8 * place) for place, tag in enumerate(ratios)
    )
    return b"".join([_APPLE_NOTE, struct.pack(">H", len(ratios)), *entries, bytes(4), *ratios.values()])


def _marks_a_map(segment: Segment) -> bool:
    """A picture that only has a map, such as a copy of the cover, states a version and no parameters."""
    if segment.is_app(APP2, _ISO):
        return len(segment.body) > len(_ISO) + _ISO_VERSION_BYTES
    return _mentions(segment, _APPLE) or (_mentions(segment, _ULTRA_HDR) and b"GainMapMax" in segment.body)


def _mentions(segment: Segment, name: bytes) -> bool:
    return segment.is_app(APP1, XMP) and name in segment.body
