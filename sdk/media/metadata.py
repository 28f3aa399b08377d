"""What a file says about its picture, in one form for every format."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from PIL import Image
from PIL.ExifTags import Base as Tag

from stegokit.arrays import Pixels
from stegokit.media.colour import ColourSpace, read_colour_space
from stegokit.media.containers import Header
from stegokit.media.exif import Tags, descriptive, write_tags

XMP_KEYWORD = "XML:com.adobe.xmp"  # of the PNG text chunk that holds XMP
COMMENT_KEYWORD = "Comment"

_MAX_DENSITY = 65535  # the most that JPEG can state
_NO_UNIT, _INCH, _CENTIMETRE = 1, 2, 3  # EXIF's and TIFF's resolution units
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation\s*(?:=\s*["']|>)\s*)\d""")
# Copies of the picture, and pointers to those that followed it in the old file.
_XMP_STALE_NAME = (
    rb"(?:x[am]p:Thumbnails|x[am]pGImg:image|G(?:Image|Depth):Data"
    rb"|xmpNote:HasExtendedXMP|G?Container:Directory)"
)
_XMP_STALE = re.compile(
    rb"""<(%b)\b(?:[^<>]*/>|.*?(?:</\1\s*>|\Z))|\s%b\s*=\s*(?:"[^"]*"|'[^']*')""" % ((_XMP_STALE_NAME,) * 2),
    re.DOTALL,
)


class Resolution(NamedTuple):
    """Pixels an inch, across and down. Without `per_inch`, only their ratio counts: the pixels' shape."""

    x: float
    y: float
    per_inch: bool = True

    def exif_tags(self) -> dict[int, Any]:
        unit = _INCH if self.per_inch else _NO_UNIT
        return {Tag.XResolution: self.x, Tag.YResolution: self.y, Tag.ResolutionUnit: unit}


@dataclass(frozen=True)
class Metadata:
    """The first three fields decide how a picture looks and weighs. The rest can tell who took it, and where.

    Nothing here holds an orientation or a thumbnail.
    """

    colour_space: ColourSpace = field(default_factory=ColourSpace)
    resolution: Resolution | None = None
    has_palette: bool = False
    exif: Tags = field(default_factory=dict, repr=False)
    xmp: bytes = field(default=b"", repr=False)
    text: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # PNG's keywords, and any comment

    def kept(self, keep_metadata: bool) -> "Metadata":
        """What a carrier may hold: all of it on request, and otherwise nothing personal."""
        return self if keep_metadata else Metadata(self.colour_space, self.resolution, self.has_palette)

    def turned(self, orientation: int) -> "Metadata":
        """For pixels that this EXIF orientation has turned, in either direction."""
        if self.resolution is None or orientation < 5:
            return self
        x, y, per_inch = self.resolution
        return replace(self, resolution=Resolution(y, x, per_inch))

    def exif_block(self) -> bytes:
        """The kept tags with the resolution, for upright pixels."""
        resolution = self.resolution.exif_tags() if self.resolution else {}
        return write_tags({**self.exif, **resolution, Tag.Orientation: 1})

    @property
    def comment(self) -> str:
        return next((text for keyword, text in self.text if keyword.title() == COMMENT_KEYWORD), "")


def metadata_of(image: Image.Image, header: Header, exif: Tags, colour: Pixels) -> Metadata:
    """`colour` is the image's 8-bit samples. The resolution is that of the pixels as stored."""
    return Metadata(
        colour_space=read_colour_space(image, header, exif, colour),
        resolution=_resolution(image, header, exif),
        has_palette=image.mode in ("P", "PA"),
        exif=descriptive(exif),
        xmp=_xmp(image),
        text=_text(image),
    )


def _resolution(image: Image.Image, header: Header, exif: Tags) -> Resolution | None:
    info, unit = image.info, exif.get(Tag.ResolutionUnit, _INCH)
    # Pillow makes up a `dpi` for a TIFF or JPEG that states none.
    made_up = image.format == "TIFF" or (image.format in ("JPEG", "MPO") and not info.get("jfif_unit"))
    in_exif = exif.get(Tag.XResolution), exif.get(Tag.YResolution)
    statements: tuple[tuple[Any, int], ...] = (
        (None if made_up else info.get("dpi"), _INCH),
        (header.pixel_shape and header.pixel_shape[::-1], _NO_UNIT),
        (info.get("aspect"), _NO_UNIT),
        (in_exif, unit),
        (info.get("jfif_density"), _NO_UNIT),
    )
    for pair, unit in statements:
        with suppress(TypeError, ValueError, ZeroDivisionError):
            x, y = (float(value) * (2.54 if unit == _CENTIMETRE else 1) for value in pair or ())
            if unit == _NO_UNIT and (scale := max(x, y) / _MAX_DENSITY) > 1:
                x, y = x // scale, y // scale
            if all(0 < value <= _MAX_DENSITY for value in (x, y)) and (unit != _NO_UNIT or x != y):
                return Resolution(x, y, unit != _NO_UNIT)
    return None


def _xmp(image: Image.Image) -> bytes:
    xmp = image.info.get("xmp") or image.info.get(XMP_KEYWORD)
    xmp = xmp.encode() if isinstance(xmp, str) else xmp
    return _XMP_ORIENTATION.sub(rb"\g<1>1", _XMP_STALE.sub(b"", xmp)) if isinstance(xmp, bytes) else b""


def _text(image: Image.Image) -> tuple[tuple[str, str], ...]:
    if isinstance(comment := image.info.get("comment"), bytes):
        return ((COMMENT_KEYWORD, comment.rstrip(b"\0").decode(errors="replace")),)
    # ImageMagick stores whole EXIF and Photoshop blocks as "raw profiles", thumbnails included.
    return tuple(
        (keyword, str(text))
        for keyword, text in getattr(image, "text", {}).items()
        if keyword != XMP_KEYWORD and not keyword.startswith(("Raw profile type", "exif"))
    )
