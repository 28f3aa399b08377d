"""A PIL image of any mode, depth and orientation as the 8-bit pixels that a viewer shows."""

import io
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.PngImagePlugin import PngImageFile

from stegokit.errors import InputError

_COLOUR_CHUNKS = {b"gAMA": "gamma", b"cHRM": "chromaticity", b"sRGB": "srgb"}
_GREY_MODES = ("1", "L", "LA", "La")
_WIDE_GREY_AND_ALPHA = "LA;16B"  # which Pillow opens as RGBA
_WHITE_IS_ZERO = 0
# Pillow brings these depths to 8 bits, but not always the colour that stands for transparency.
# A widened grey repeats its bits, so the lowest give it either way.
_TRANSPARENT_IN_8_BITS: dict[object, Callable[[Any], object]] = {
    "1": lambda shade: 255 * (shade & 1),
    "L;2": lambda shade: 85 * (shade & 3),
    "L;4": lambda shade: 17 * (shade & 15),
    "RGB;16B": lambda colour: tuple(value >> 8 for value in colour),
}
TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def as_shown(image: Image.Image) -> tuple[NDArray[np.uint8], bytes | None, int]:
    """Upright grey or RGB samples with any alpha, their ICC profile, and the EXIF orientation applied."""
    # A phone's JPEG often carries a second picture, such as a gain map, which viewers do not play.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise InputError(f"This {image.format} is animated or has several pages: save one frame as a still.")
    # Pillow opens 16-bit files of these formats in its 32-bit mode.
    if image.mode == "F" or (image.mode == "I" and image.format not in ("PNG", "PPM")):
        raise InputError("32-bit pictures have no fixed range: convert this one to 8 or 16 bits.")
    tiff_tags, profile = getattr(image, "tag_v2", {}), image.info.get("icc_profile")
    image = _mended_png(image) if isinstance(image, PngImageFile) else image
    image.load()
    # `exif_transpose` would also rewrite every other tag, and fail on any that a camera got wrong.
    if (tag := _orientation(image)) in TURNS:
        image = image.transpose(TURNS[tag])
    if image.mode.startswith("I"):
        return _narrowed(image, tiff_tags), profile, tag
    if image.mode == "CMYK":
        return np.asarray(_cmyk_to_rgb(image, profile)), None, tag
    mode = ("L" if image.mode in _GREY_MODES else "RGB") + ("A" if image.has_transparency_data else "")
    layers = np.asarray(image if image.mode == mode else image.convert(mode))
    return layers, None if image.mode == "LAB" else profile, tag


def colour_chunks(image: Image.Image) -> tuple[tuple[bytes, bytes], ...]:
    stated = {name: np.ravel(image.info.get(field, ())) for name, field in _COLOUR_CHUNKS.items()}
    return tuple(
        (name, (values.astype("u1") if name == b"sRGB" else np.rint(values * 1e5).astype(">u4")).tobytes())
        for name, values in stated.items()
        if values.size and np.issubdtype(values.dtype, np.number)  # a text chunk may have any name
    )


def _mended_png(image: PngImageFile) -> Image.Image:
    """Loading forgets the file's depth, so a second opening is loaded in place of the caller's."""
    if not (image.tile and image.fp):
        return image
    stored_as = np.asarray(image.tile[0].args).item(0)  # it may come with a flag for interlacing
    if stored_as == _WIDE_GREY_AND_ALPHA:
        return Image.open(image.fp).convert("LA")
    if stored_as in _TRANSPARENT_IN_8_BITS and "transparency" in image.info:
        mended = Image.open(image.fp)
        mended.info["transparency"] = _TRANSPARENT_IN_8_BITS[stored_as](image.info["transparency"])
        return mended
    return image


def _orientation(image: Image.Image) -> int:
    with suppress(SyntaxError, ValueError, struct.error):  # viewers ignore EXIF that they cannot read
        if (tag := image.getexif().get(Tag.Orientation)) in TURNS:
            return int(tag or 1)
    return 1


def _narrowed(image: Image.Image, tiff_tags: Mapping[int, Any]) -> NDArray[np.uint8]:
    """Scale 12- and 16-bit grey, which Pillow's own conversion would clip."""
    wide, white = np.asarray(image), 2 ** tiff_tags.get(Tag.BitsPerSample, (16,))[0] - 1
    levels = (wide.clip(0, white).astype(np.uint32) * 255 + white // 2) // white
    grey: NDArray[np.uint8] = levels.astype(np.uint8)
    if tiff_tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        return 255 - grey
    if "transparency" not in image.info:
        return grey
    return np.dstack([grey, (wide != image.info["transparency"]).astype(np.uint8) * 255])


def _cmyk_to_rgb(image: Image.Image, profile: bytes | None) -> Image.Image | None:
    if not profile:
        return image.convert("RGB")
    from PIL import ImageCms

    try:
        return ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError as error:
        raise InputError(f"The picture's CMYK colour profile is damaged: {error}.") from error
