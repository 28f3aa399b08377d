"""EXIF tags as plain dictionaries, read and written as tolerantly as by a viewer."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

Tags = Mapping[int, Any]  # the value of a directory's tag, such as `IFD.Exif`, is again `Tags`

_FAULTS = (
    SyntaxError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    OSError,
    ArithmeticError,
    struct.error,
)
# The first directory also says how the old file stored its pixels and previews, so only these are kept.
_DESCRIPTIVE = {
    *(Tag.DocumentName, Tag.ImageDescription, Tag.Artist, Tag.Copyright, Tag.Rating, Tag.RatingPercent),
    *(Tag.Make, Tag.Model, Tag.Software, Tag.HostComputer, Tag.DateTime),
    *(Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject),
    *(IFD.Exif, IFD.GPSInfo),
}
# A maker note often holds a preview, and its offsets break when it moves.
_STALE = {Tag.MakerNote, Tag.ExifImageWidth, Tag.ExifImageHeight}


def read_tags(image: Image.Image) -> Tags:
    """Whatever can be read, without the thumbnail's directory. XMP's orientation stands in for EXIF's."""
    with suppress(*_FAULTS):
        exif = image.getexif()
        return _readable(exif, exif, (IFD.Exif, IFD.GPSInfo))
    return {}


def _readable(exif: Image.Exif, tags: Tags, pointers: tuple[int, ...]) -> Tags:
    """Pillow parses a tag when it is asked for, so a faulty one need not cost the others."""
    found = {}
    for tag in list(tags):
        with suppress(*_FAULTS):
            inner = (IFD.Interop,) if tag == IFD.Exif else ()
            found[tag] = _readable(exif, exif.get_ifd(tag), inner) if tag in pointers else tags[tag]
    return found


def directory(tags: Tags, pointer: int) -> Tags:
    found: Tags = tags.get(pointer, {})
    return found


def descriptive(tags: Tags) -> Tags:
    """The tags that still hold for a copy of the picture."""
    kept = {tag: value for tag, value in tags.items() if tag in _DESCRIPTIVE}
    if IFD.Exif in kept:
        kept[IFD.Exif] = {tag: value for tag, value in kept[IFD.Exif].items() if tag not in _STALE}
    return kept


def write_tags(tags: Tags) -> bytes:
    """An EXIF block that starts `Exif\\0\\0`, less any tag whose value is of the wrong type."""
    return _serialised(_writable(tags)) if tags else b""


def _writable(tags: Tags, path: tuple[int, ...] = ()) -> Tags:
    kept = {}
    for tag, value in tags.items():
        if isinstance(value, dict):
            if inner := _writable(value, (*path, tag)):
                kept[tag] = inner
            continue
        alone = {tag: value}
        for pointer in reversed(path):  # a tag's type depends on its directory
            alone = {pointer: alone}
        with suppress(*_FAULTS):
            _serialised(alone)
            kept[tag] = value
    return kept


def _serialised(tags: Tags) -> bytes:
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes()
