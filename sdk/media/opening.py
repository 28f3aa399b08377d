"""Opening a file as the one still picture that it holds, or saying why it holds none."""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import PREFIXES as TIFF_STARTS
from PIL.TiffImagePlugin import TiffImageFile

from stegokit.arrays import Floats
from stegokit.errors import InputError
from stegokit.media.exif import Tags
from stegokit.media.files import PathName
from stegokit.media.jpeg.segments import is_jpeg
from stegokit.media.jpeg.structure import Structure

# Pillow knows more, but some start other programs and none is a usual way to keep a photograph.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
# HEIC, AVIF, MP4, MOV and Canon's CR3 all start with an `ftyp` box, whose brand tells them apart.
_STILL_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"mif1", b"avif")
_SEQUENCE_BRANDS = (b"hevc", b"hevx", b"msf1", b"avis")
_RAW_MARKS = ((0, b"IIRO"), (0, b"IIRS"), (0, b"MMOR"), (0, b"IIU\0"), (0, b"FUJIFILM"), (4, b"ftypcrx "))
_CR2_MARK = b"CR\x02"
_SENSOR_DATA = (32803, 34892)  # TIFF's photometric interpretations for a colour filter array and linear raw
_REDUCED, _MASK = 1, 4  # flags of TIFF's NewSubfileType
_MAX_PAGES = 32  # enough for a picture with every level of a pyramid
_MAX_THUMBNAIL_DIFFERENCE = 8  # grey levels, on average, at 8x8 pixels


def open_image(file: IO[bytes], name: PathName) -> Image.Image:
    """Videos and raw files are refused by their first bytes."""
    file.seek(0)
    start = file.read(64)
    if any(start.startswith(mark, offset) for offset, mark in _RAW_MARKS):
        raise _raw(name)
    if start.startswith(tuple(TIFF_STARTS)) and (start[8:11] == _CR2_MARK or _is_raw(_first_page(file))):
        raise _raw(name)
    try:
        return Image.open(file, formats=_heif_formats(start, name) if start[4:8] == b"ftyp" else _FORMATS)
    except UnidentifiedImageError as error:
        if is_jpeg(start):  # Pillow does not say what is wrong with one
            file.seek(0)
            Structure(file.read())
        raise InputError(f"{name} is not an image in a known format ({', '.join(_FORMATS)}).") from error


@contextmanager
def file_behind(image: Image.Image) -> Iterator[IO[bytes] | None]:
    """The file that a caller's image came from, if it can still be read."""
    file = getattr(image, "fp", None) or getattr(image, "_fp", None)  # Pillow drops `fp` on loading
    with ExitStack() as stack:
        with suppress(OSError):
            if not _is_open(file) and os.path.isfile(path := getattr(image, "filename", "")):
                file = stack.enter_context(open(path, "rb"))  # noqa: PTH123
        yield file if file and _is_open(file) and _has_format(file, str(image.format)) else None


def seek_still(image: Image.Image, name: PathName) -> None:
    """Move to the main picture. Raise for an animation, or for several pictures of equal rank."""
    if isinstance(image, TiffImageFile):
        if _is_raw(image.tag_v2):
            raise _raw(name)
        if not image.is_animated or _seek_main_page(image):
            return
    # Phones add a gain map or the other eye's view to a JPEG or HEIC, and viewers show the first picture.
    if getattr(image, "is_animated", False) and image.format not in ("MPO", "HEIF"):
        raise _animated(name)


def _is_open(file: object) -> bool:
    with suppress(ValueError):  # Pillow leaves an object that raises it in a closed file's place
        return not getattr(file, "closed", True)
    return False


def _has_format(file: IO[bytes], format: str) -> bool:
    """An image's file name may since have passed to another file."""
    _, accepts = Image.OPEN.get(format, (None, None))
    file.seek(0)
    return bool(accepts and accepts(file.read(16)))


def _heif_formats(start: bytes, name: PathName) -> tuple[str, ...]:
    if (brand := start[8:12]) in _SEQUENCE_BRANDS:
        raise _animated(name)
    if brand not in _STILL_BRANDS:
        raise InputError(f"{name} is a video or sound file, not an image: save one frame as a still.")
    if b"avif" in start:
        return ("AVIF",)
    try:
        import pillow_heif
    except ModuleNotFoundError:
        raise InputError(
            f'{name} is HEIC: run `pip install ".[heic]"` in the stegokit source folder.'
        ) from None
    if "HEIF" not in Image.OPEN:  # the program may have registered it
        Image.register_open(
            "HEIF", pillow_heif.HeifImageFile, lambda start: start[8:12] in _STILL_BRANDS[:-1]
        )
    return ("HEIF",)


def _first_page(file: IO[bytes]) -> Tags:
    """A TIFF's tags, even if Pillow cannot decode what they describe."""
    tags = Image.Exif()
    file.seek(0)
    with suppress(SyntaxError, ValueError, OSError, struct.error):
        tags.load_from_fp(file)
    return tags


def _is_raw(page: Tags) -> bool:
    """A raw file's first page is its sensor data, or a preview that points to that."""
    is_preview = page.get(Tag.NewSubfileType) == _REDUCED and Tag.SubIFDs in page
    return is_preview or Tag.DNGVersion in page or page.get(Tag.PhotometricInterpretation) in _SENSOR_DATA


def _seek_main_page(image: TiffImageFile) -> bool:
    """Whether every other page is a thumbnail or mask of the largest."""
    areas = {}
    for page in range(_MAX_PAGES + 1):
        try:
            image.seek(page)
        except EOFError:
            break
        areas[page] = image.width * image.height, image.tag_v2.get(Tag.NewSubfileType, 0) & (_REDUCED | _MASK)
    else:
        return False
    main = max(areas, key=lambda page: (areas[page][0], not areas[page][1]))
    # Not every program flags its thumbnail, so one that is unflagged must be small and show the same.
    unflagged = [page for page, (_, flags) in areas.items() if page != main and not flags]
    if any(areas[page][0] * 3 > areas[main][0] for page in unflagged):
        return False
    if unflagged:
        *small, large = (_outline(image, page) for page in (*unflagged, main))
        image.seek(unflagged[0])  # loading a page takes its orientation tag away, until it is sought again
        if any(np.abs(outline - large).mean() > _MAX_THUMBNAIL_DIFFERENCE for outline in small):
            return False
    image.seek(main)
    return True


def _outline(image: TiffImageFile, page: int) -> Floats:
    image.seek(page)
    wide = image.mode.startswith("I")
    grey = image.convert("F" if wide else "L").resize((8, 8), Image.Resampling.BOX)
    return np.asarray(grey, np.float32) / np.float32(257 if wide else 1)


def _raw(name: PathName) -> InputError:
    return InputError(
        f"{name} is a camera's raw file, such as a DNG, which holds sensor data and only a preview of the "
        "picture: export it from a photo editor as JPEG, PNG or TIFF."
    )


def _animated(name: PathName) -> InputError:
    return InputError(f"{name} is animated or has several pages: save one frame as a still.")
