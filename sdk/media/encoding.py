"""A picture and its metadata as the bytes of a file."""

import io
import struct
from collections.abc import Callable

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.PngImagePlugin import MAX_TEXT_CHUNK, PngInfo

from stegokit.errors import InputError
from stegokit.media.containers import with_bmp_profile, with_png_chunks
from stegokit.media.formats import LOSSLESS_FORMATS, Output
from stegokit.media.metadata import XMP_KEYWORD, Metadata
from stegokit.media.pictures import Picture, read_picture

DEFAULT_QUALITY = 92
_INCHES_A_METRE = 1 / 0.0254
_SCREEN_DPI = 96
_JFIF_DENSITY = slice(13, 18)  # the unit and two densities, in the segment that opens Pillow's JPEGs


def encode_picture(picture: Picture, output: Output) -> bytes:
    """No sample is converted, since they hold the message. Metadata is kept as `output` asks."""
    name = output.format.removesuffix("-lossless").upper()
    if picture.alpha is not None and name in ("BMP", "JPEG"):
        raise InputError(f"{name} cannot keep this picture's transparency: save as PNG.")
    metadata = picture.metadata.kept(output.keep_metadata)
    try:
        file = _WRITERS[name](Picture(picture.colour, picture.alpha).to_image(), metadata, output)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot save this picture as {name}: {error}.") from error
    # Pillow takes a PNG's text named "transparency", say, for the real thing.
    if metadata.text and output.format in LOSSLESS_FORMATS and not _shows(file, picture):
        raise InputError("This picture's metadata would change how its pixels are read: do not keep it.")
    return file


def _shows(file: bytes, picture: Picture) -> bool:
    try:
        return np.array_equal(read_picture(file).rgb(), picture.rgb())
    except InputError:
        return False


def _png(image: Image.Image, metadata: Metadata, output: Output) -> bytes:
    profile, chunks = metadata.colour_space.png_profile, list(metadata.colour_space.png_chunks)
    if len(profile or b"") >= MAX_TEXT_CHUNK:
        raise InputError("This picture's colour profile is too large for PNG readers: save as TIFF.")
    if metadata.resolution:
        x, y, per_inch = metadata.resolution
        scale = _INCHES_A_METRE if per_inch else 1
        chunks.append((b"pHYs", struct.pack(">II?", round(x * scale), round(y * scale), per_inch)))
    text = PngInfo()
    for keyword, value in metadata.text:
        text.add_text(keyword, value)
    if metadata.xmp:
        text.add_itxt(XMP_KEYWORD, metadata.xmp.decode(errors="replace"))
    exif = metadata.exif_block() if metadata.exif else b""
    image = _with_palette(image) if metadata.has_palette else image
    return with_png_chunks(_saved(image, "PNG", icc_profile=profile, pnginfo=text, exif=exif), chunks)


def _with_palette(image: Image.Image) -> Image.Image:
    """The same pixels in a third of the bytes, if the message has left at most 256 colours."""
    if image.mode not in ("RGB", "RGBA") or image.getcolors(256) is None:
        return image
    # Pillow's own `quantize` may merge colours that differ by one level, which is where the message lies.
    words = np.asarray(image.convert("RGBA")).view(np.uint32)[..., 0]
    palette = np.unique(words)
    indexed = Image.fromarray(np.searchsorted(palette, words).astype(np.uint8))
    entries = palette.view(np.uint8).reshape(-1, 4)[:, : len(image.mode)]
    indexed.putpalette(entries.tobytes(), image.mode)
    return indexed


def _jpeg(image: Image.Image, metadata: Metadata, output: Output) -> bytes:
    file = _saved(
        image,
        "JPEG",
        quality=int(output.quality or DEFAULT_QUALITY),
        icc_profile=metadata.colour_space.profile,
        exif=metadata.exif_block() if metadata.exif else b"",
        xmp=metadata.xmp,
        comment=metadata.comment,
    )
    if not metadata.resolution:
        return file
    x, y, per_inch = metadata.resolution  # Pillow writes no density without a unit
    density = struct.pack(">?HH", per_inch, max(1, round(x)), max(1, round(y)))
    return file[: _JFIF_DENSITY.start] + density + file[_JFIF_DENSITY.stop :]


def _webp(image: Image.Image, metadata: Metadata, output: Output) -> bytes:
    lossless = {"lossless": True, "exact": True}  # `exact` keeps the colour under transparent pixels
    return _saved(
        image,
        "WEBP",
        icc_profile=metadata.colour_space.rgb_profile(),
        exif=metadata.exif_block() if metadata.exif or metadata.resolution else b"",  # it has no other place
        xmp=metadata.xmp,
        **({"quality": int(output.quality or DEFAULT_QUALITY)} if output.format == "webp" else lossless),
    )


def _tiff(image: Image.Image, metadata: Metadata, output: Output) -> bytes:
    tags = Image.Exif()
    if metadata.exif or metadata.resolution:
        tags.load(metadata.exif_block())
    if metadata.xmp:
        tags[Tag.XMLPacket] = metadata.xmp
    # Pillow compresses through libtiff, to which it cannot pass the camera's and the location's directories.
    has_directories = any(isinstance(value, dict) for value in metadata.exif.values())
    compression = "raw" if has_directories else "tiff_adobe_deflate"
    return _saved(
        image, "TIFF", icc_profile=metadata.colour_space.profile, exif=tags, compression=compression
    )


def _bmp(image: Image.Image, metadata: Metadata, output: Output) -> bytes:
    x, y, per_inch = metadata.resolution or (1, 1, False)
    dpi = (x, y) if per_inch else (_SCREEN_DPI * x / max(x, y), _SCREEN_DPI * y / max(x, y))
    file, profile = _saved(image, "BMP", dpi=dpi), metadata.colour_space.rgb_profile()
    return with_bmp_profile(file, profile) if profile else file


def _saved(image: Image.Image, format: str, **options: object) -> bytes:
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


_WRITERS: dict[str, Callable[[Image.Image, Metadata, Output], bytes]] = {
    "PNG": _png,
    "JPEG": _jpeg,
    "WEBP": _webp,
    "TIFF": _tiff,
    "BMP": _bmp,
}
