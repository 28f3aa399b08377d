"""A PIL image of any mode and depth as the 8-bit samples that a viewer shows."""

from typing import IO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from stegokit.arrays import Pixels
from stegokit.errors import InputError
from stegokit.media import icc
from stegokit.media.containers import Header
from stegokit.media.exif import Tags

_GREY_MODES = ("1", "L", "LA", "La")
_WHITE_IS_ZERO = 0  # a photometric interpretation of TIFF
_PNG_GREY, _PNG_GREY_AND_ALPHA = 0, 4  # colour types
_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def orientation_in(exif: Tags) -> int:
    """From 1, upright, to 8."""
    return next((tag for tag in _TURNS if tag == exif.get(Tag.Orientation)), 1)


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """`exif_transpose` would also rewrite every other tag, and fail on any that a camera got wrong."""
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def turned_back(image: Image.Image, orientation: int) -> Image.Image:
    return turned(image, {6: 8, 8: 6}.get(orientation, orientation))  # the rest undo themselves


def in_8_bits(image: Image.Image, header: Header, file: IO[bytes] | None) -> Image.Image:
    """In mode L, LA, RGB or RGBA. The caller's image is loaded, and otherwise left as it is."""
    # Pillow opens 16-bit files of these formats in its 32-bit mode.
    if image.mode == "F" or (image.mode == "I" and image.format not in ("PNG", "PPM")):
        raise InputError("32-bit pictures have no fixed range: convert this one to 8 or 16 bits.")
    key_alpha = _alpha_of_png_key(image, header, file)  # first, since loading may close the file
    image.load()
    if image.mode.startswith("I"):
        return Image.fromarray(_narrowed(image))
    if image.mode == "CMYK":
        return _cmyk_to_rgb(image)
    if image.mode == "RGBA" and header.png_colour_type == _PNG_GREY_AND_ALPHA and _is_grey(image):
        return image.convert("LA")  # Pillow opens it as RGBA at 16 bits
    if key_alpha is not None:
        colour = np.asarray(image.convert("L") if image.mode == "1" else image)
        return Image.fromarray(np.dstack([colour, key_alpha]))
    mode = ("L" if image.mode in _GREY_MODES else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)


def _is_grey(image: Image.Image) -> bool:
    """Whether red, green and blue are equal. A caller may have drawn in colour on a grey file's image."""
    layers = np.asarray(image)
    return bool((layers[..., 1:3] == layers[..., :1]).all())


def _alpha_of_png_key(image: Image.Image, header: Header, file: IO[bytes] | None) -> Pixels | None:
    """Alpha from a PNG's colour key (`tRNS`), at the depths where Pillow does not match it to the samples."""
    key, depth = image.info.get("transparency"), header.png_depth
    if isinstance(key, int) and header.png_colour_type == _PNG_GREY and depth in (1, 2, 4):
        white = (
            2**depth - 1
        )  # Pillow may have scaled the key to 8 bits, which leaves its low bits as they were
        opaque = np.asarray(image.convert("L")) != (key & white) * 255 // white
    elif isinstance(key, tuple) and image.mode == "RGB" and (depth == 16 or max(key) > 255):
        high, low = np.divmod(key, 256)
        low_bytes = _low_bytes(file) if file and depth == 16 else None
        opaque = (np.asarray(image) != high).any(axis=2)
        if low_bytes is not None and low_bytes.shape[:2] == opaque.shape:
            opaque |= (low_bytes != low).any(axis=2)
    else:
        return None
    alpha: Pixels = opaque.astype(np.uint8) * np.uint8(255)
    return alpha


def _low_bytes(file: IO[bytes]) -> Pixels:
    """Pillow keeps the high byte of a 16-bit RGB sample. Told the other byte order, it keeps the low one."""
    image = Image.open(file, formats=("PNG",))
    tile = image.tile[0]
    image.tile = [
        tile._replace(args=("RGB;16L", *tile.args[1:]) if isinstance(tile.args, tuple) else "RGB;16L")
    ]
    return np.asarray(image)


def _narrowed(image: Image.Image) -> Pixels:
    """Scale 12- and 16-bit grey, which Pillow's own conversion would clip."""
    tiff_tags = getattr(image, "tag_v2", {})
    wide, white = np.asarray(image), 2 ** tiff_tags.get(Tag.BitsPerSample, (16,))[0] - 1
    levels = (wide.clip(0, white).astype(np.uint32) * 255 + white // 2) // white
    grey: Pixels = levels.astype(np.uint8)
    if tiff_tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        return 255 - grey
    if "transparency" not in image.info:
        return grey
    return np.dstack([grey, (wide != image.info["transparency"]).astype(np.uint8) * 255])


def _cmyk_to_rgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if (converted := icc.to_srgb(image, profile) if profile else image.convert("RGB")) is None:
        raise InputError("The picture's CMYK colour profile is damaged: save it as RGB.")
    return converted
