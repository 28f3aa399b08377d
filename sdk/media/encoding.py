"""A picture as the bytes of a file."""

import io
from typing import Any

from PIL import PngImagePlugin

from stegokit.errors import InputError
from stegokit.media.formats import LOSSY_FORMATS, Output
from stegokit.media.pictures import Picture

DEFAULT_QUALITY = 92
_OPTIONS: dict[str, dict[str, Any]] = {
    "tiff": {"compression": "tiff_adobe_deflate"},
    "webp-lossless": {"lossless": True, "exact": True},
}


def encode_picture(picture: Picture, output: Output) -> bytes:
    name = output.format.removesuffix("-lossless").upper()
    if picture.alpha is not None and name in ("BMP", "JPEG"):
        raise InputError(f"{name} cannot keep this picture's transparency: save as PNG.")
    if name == "PNG" and len(picture.icc_profile or b"") >= PngImagePlugin.MAX_TEXT_CHUNK:
        raise InputError("This picture's colour profile is too large for PNG readers: save as TIFF.")
    file, chunks = io.BytesIO(), PngImagePlugin.PngInfo()
    for chunk in picture.colour_chunks:
        chunks.add(*chunk)
    options = {"pnginfo": chunks, **_OPTIONS.get(output.format, {})}
    if output.format in LOSSY_FORMATS:
        options["quality"] = int(output.quality or DEFAULT_QUALITY)
    # WebP stores grey as colour, which a grey profile cannot describe.
    profile = b"" if name == "WEBP" and picture.colour.shape[2] == 1 else picture.icc_profile
    try:
        picture.to_image().save(file, name, icc_profile=profile, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot save this picture as {name}: {error}.") from error
    return file.getvalue()
