"""What a JPEG keeps beside its coefficients when it is written again.

By default that is what it takes to show the picture as it was: orientation, resolution, colour and an HDR
gain map. Location, camera, dates, comments, thumbnails, further pictures and video all go.
"""

from collections.abc import Iterator

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from stegokit.media.exif import directory, read_tags, write_tags
from stegokit.media.jpeg import gain_map, multi_picture
from stegokit.media.jpeg.segments import APP0, APP1, APP2, APP14, EXIF, XMP, Segment, join
from stegokit.media.jpeg.structure import Structure

_JFIF = b"JFIF\0"
_JFIF_FIELDS = 12  # bytes, before the size of its thumbnail
_COLOUR = ((APP2, b"ICC_PROFILE\0"), (APP14, b"Adobe"))
_MAIN_TAGS = (
    *(Tag.Orientation, Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit),
    *(Tag.WhitePoint, Tag.PrimaryChromaticities, Tag.YCbCrCoefficients, Tag.YCbCrPositioning),
)
_PHOTO_TAGS = (Tag.ExifVersion, Tag.ColorSpace, Tag.Gamma)  # with the Interop index, these state Adobe RGB


def assemble(segments: list[Segment], original: Structure, keep_all: bool) -> bytes:
    """The file made of these segments, which are the `original`'s with new scans."""
    if keep_all:
        return multi_picture.with_trailer(segments, original)
    gains = gain_map.find(original)
    kept = [new for old in segments for new in _what_shows(old, gains is not None)]
    if exif := _display_exif(segments, gains is not None):
        kept.insert(int(kept[0].marker == APP0), Segment(APP1, exif))
    if gains is None:
        return join(kept)
    gains = [new for old in gains for new in (*_what_shows(old, False), *gain_map.parameters(old))]
    return gain_map.attach(kept, gains, original)


def _what_shows(segment: Segment, has_gain_map: bool) -> Iterator[Segment]:
    if not segment.is_metadata or any(segment.is_app(*kind) for kind in _COLOUR):
        yield segment
    elif segment.is_app(APP0, _JFIF):
        apple_mark = b"AMPF" if has_gain_map and segment.body.endswith(b"AMPF") else b""
        yield Segment(APP0, segment.body[:_JFIF_FIELDS] + bytes(2) + apple_mark)


def _display_exif(segments: list[Segment], has_gain_map: bool) -> bytes:
    """Empty if there is nothing to keep."""
    holder = Image.new("1", (1, 1))
    for name, signature in (("exif", EXIF), ("xmp", XMP)):
        if bodies := [each.body for each in segments if each.is_app(APP1, signature)]:
            holder.info[name] = bodies[0]
    old = read_tags(holder)
    old_photo = directory(old, IFD.Exif)
    photo: dict[int, object] = {tag: old_photo[tag] for tag in _PHOTO_TAGS if tag in old_photo}
    photo[IFD.Interop] = {tag: value for tag, value in directory(old_photo, IFD.Interop).items() if tag <= 2}
    if has_gain_map and (note := gain_map.headroom_note(old_photo.get(Tag.MakerNote))):
        photo[Tag.MakerNote] = note
    main = {tag: old[tag] for tag in _MAIN_TAGS if tag in old}
    return write_tags(main | {IFD.Exif: photo}) if main or any(photo.values()) else b""
