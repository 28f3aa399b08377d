"""Pictures, read from a path, a file's bytes, a PIL image or an array."""

import io
import os
import struct
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from stegokit.errors import InputError
from stegokit.media.files import PathName, as_path, read_file
from stegokit.media.viewing import TURNS, as_shown, colour_chunks
from stegokit.runtime.forking import ForkSafeLock

Pixels = NDArray[np.uint8]

MAX_PIXELS = 120_000_000
MAX_FILE_BYTES = 2**30
# Pillow knows more, but some start other programs and none is a usual way to keep a photograph.
_READ_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypheim", b"ftypheis", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_CALLERS_IMAGES = ForkSafeLock()  # one that is not yet loaded has a file, which threads cannot share


@dataclass(frozen=True)
class Picture:
    """Upright 8-bit pixels. `colour` is height by width by one or three channels."""

    colour: Pixels
    alpha: Pixels | None = None
    icc_profile: bytes | None = None
    colour_chunks: tuple[tuple[bytes, bytes], ...] = ()  # how a PNG without a profile states its colours
    orientation: int = 1  # the EXIF tag that turned the stored pixels into these

    @property
    def size(self) -> tuple[int, int]:
        return self.colour.shape[1], self.colour.shape[0]

    def rgb(self) -> Pixels:
        return self.colour if self.colour.shape[2] == 3 else np.repeat(self.colour, 3, axis=2)

    def with_colour(self, colour: Pixels) -> "Picture":
        return replace(self, colour=colour)

    def as_stored(self) -> "Picture | None":
        """With the EXIF orientation undone, if there was one."""
        if self.orientation not in TURNS:
            return None
        undo = TURNS[{6: 8, 8: 6}.get(self.orientation, self.orientation)]  # the rest undo themselves
        return _from_array(np.asarray(self.to_image().transpose(undo)))

    def layers(self) -> Pixels:
        return self.colour if self.alpha is None else np.dstack([self.colour, self.alpha])

    def to_image(self) -> Image.Image:
        layers = self.layers()
        image = Image.fromarray(layers[..., 0] if layers.shape[2] == 1 else layers)
        if self.icc_profile:
            image.info["icc_profile"] = self.icc_profile
        return image


def read_picture(source: PathName | bytes | Image.Image | Pixels | Picture) -> Picture:
    """Read a path, a file's bytes, a PIL image or a uint8 array."""
    if isinstance(source, Picture):
        return source
    if isinstance(source, np.ndarray):
        return _from_array(source)
    name = source if isinstance(source, str | os.PathLike) else "The picture"
    try:
        if isinstance(source, Image.Image):
            with _CALLERS_IMAGES:
                return _from_image(source)
        with _open(source) as file, Image.open(file, formats=_formats_for(file, name)) as image:
            return _from_image(image)
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not an image in a known format ({', '.join(_READ_FORMATS)}).") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is larger than the limit of {MAX_PIXELS:,} pixels.") from error
    except AssertionError as error:  # what Pillow raises for an image whose file is closed
        raise InputError(f"{name} cannot be read: load a PIL image before its file is closed.") from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError, struct.error) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"A picture has 1 to {MAX_PIXELS:,} pixels, and this one is {width}x{height}.")


def mirrored_to(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Crop, or extend by reflection, which keeps a photograph's texture as enlarging would not."""
    check_size(*size)
    part = pixels[: size[1], : size[0]]
    return np.pad(part, ((0, size[1] - part.shape[0]), (0, size[0] - part.shape[1]), (0, 0)), "symmetric")


def _open(source: PathName | bytes) -> BinaryIO:
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A picture is a path, file bytes, a PIL image or a uint8 array, not {type(source).__name__}."
        )
    path = as_path(source)
    return path.open("rb") if path.is_file() else io.BytesIO(read_file(path, MAX_FILE_BYTES))


def _formats_for(file: BinaryIO, name: PathName) -> tuple[str, ...]:
    start = file.read(64)
    if start[4:12] not in _HEIC_BRANDS or b"avif" in start:
        return _READ_FORMATS
    try:
        import pillow_heif
    except ModuleNotFoundError:
        raise InputError(
            f'{name} is HEIC: run `pip install ".[heic]"` in the stegokit source folder.'
        ) from None
    Image.register_open("HEIF", pillow_heif.HeifImageFile, lambda start: start[4:12] in _HEIC_BRANDS)
    return ("HEIF",)


def _from_array(array: Pixels, icc_profile: bytes | None = None) -> Picture:
    layers = array[..., None] if array.ndim == 2 else array
    if array.dtype != np.uint8 or layers.ndim != 3 or not 1 <= layers.shape[2] <= 4:
        raise InputError(
            f"An array must be uint8, height by width by 1 to 4 channels, not {array.dtype} {array.shape}."
        )
    check_size(layers.shape[1], layers.shape[0])
    if layers.shape[2] in (1, 3):
        return Picture(np.ascontiguousarray(layers), None, icc_profile)
    alpha = None if layers[..., -1].min() == 255 else layers[..., -1].copy()
    return Picture(np.ascontiguousarray(layers[..., :-1]), alpha, icc_profile)


def _from_image(image: Image.Image) -> Picture:
    check_size(*image.size)
    layers, profile, orientation = as_shown(image)
    return replace(_from_array(layers, profile), colour_chunks=colour_chunks(image), orientation=orientation)
