"""Pictures, read from a path, a file's bytes, a PIL image or an array."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from stegokit.arrays import Pixels as Pixels
from stegokit.errors import InputError
from stegokit.media.colour import ColourSpace
from stegokit.media.containers import read_header
from stegokit.media.exif import Tags, read_tags
from stegokit.media.files import PathName, as_path, read_file
from stegokit.media.limits import MAX_FILE_BYTES as MAX_FILE_BYTES
from stegokit.media.limits import check_size as check_size
from stegokit.media.limits import lift_avif_limit, own_pixel_limit
from stegokit.media.metadata import Metadata, metadata_of
from stegokit.media.opening import file_behind, open_image, seek_still
from stegokit.media.viewing import in_8_bits, orientation_in, turned, turned_back
from stegokit.runtime.forking import ForkSafeLock

_UNNAMED = "The picture"
_MAX_APPENDED_BYTES = 2**27  # a phone's motion photo is a JPEG with a short video after it
_MAX_JPEG_BYTES_A_PIXEL = 8  # CMYK noise at quality 100 takes less
_CALLERS_IMAGES = ForkSafeLock()  # a PIL image has one file position, which threads cannot share


@dataclass(frozen=True)
class Picture:
    """Upright 8-bit pixels. `colour` is height by width by one or three channels."""

    colour: Pixels
    alpha: Pixels | None = None
    metadata: Metadata = field(default_factory=Metadata)
    orientation: int = 1  # the EXIF tag that turned the stored pixels into these

    @property
    def size(self) -> tuple[int, int]:
        return self.colour.shape[1], self.colour.shape[0]

    @property
    def icc_profile(self) -> bytes | None:
        """The file's own, or one that says what the file stated in another way."""
        return self.metadata.colour_space.profile

    def rgb(self) -> Pixels:
        return self.colour if self.colour.shape[2] == 3 else np.repeat(self.colour, 3, axis=2)

    def with_colour(self, colour: Pixels) -> "Picture":
        return replace(self, colour=colour)

    def in_srgb(self) -> "Picture":
        """Converted to sRGB. This changes the samples, so it is for covers and never for carriers."""
        colour = self.metadata.colour_space.to_srgb(self.colour)
        return replace(self, colour=colour, metadata=replace(self.metadata, colour_space=ColourSpace()))

    def as_stored(self) -> "Picture | None":
        """With the EXIF orientation undone, if there was one."""
        if self.orientation == 1:
            return None
        return _from_array(np.asarray(turned_back(self.to_image(), self.orientation)))

    def layers(self) -> Pixels:
        return self.colour if self.alpha is None else np.dstack([self.colour, self.alpha])

    def to_image(self) -> Image.Image:
        layers = self.layers()
        image = Image.fromarray(layers[..., 0] if layers.shape[2] == 1 else layers)
        if self.icc_profile:
            image.info["icc_profile"] = self.icc_profile
        if resolution := self.metadata.resolution:
            image.info["dpi" if resolution.per_inch else "aspect"] = resolution[:2]
        return image


def read_picture(source: PathName | bytes | Image.Image | Pixels | Picture) -> Picture:
    """Read a path, a file's bytes, a PIL image or a uint8 array. Colours are described, never converted."""
    if isinstance(source, Picture):
        return source
    if isinstance(source, np.ndarray):
        return _from_array(source)
    name = source if isinstance(source, str | os.PathLike) else _UNNAMED
    with _reading(name):
        if isinstance(source, Image.Image):
            with _CALLERS_IMAGES, file_behind(source) as behind:
                return _from_callers_image(source, behind)
        with _open(source) as file, open_image(file, name) as image:
            seek_still(image, name)
            lift_avif_limit(image)
            return _from_image(image, file)


def read_reduced(jpeg: bytes, side: int, name: PathName = _UNNAMED) -> Picture:
    """A JPEG at a half, quarter or eighth of its size, if both sides stay at least `side`. This is quick."""
    with _reading(name), open_image(file := io.BytesIO(jpeg), name) as image:
        check_size(*image.size)
        image.draft(None, (side, side))
        return _from_image(image, file)


def refuse_motion_jpeg(path: Path) -> None:
    """Such a video starts as a JPEG of its first frame, so only its length gives it away."""
    with _reading(path), path.open("rb") as file:
        if (excess := path.stat().st_size - _MAX_APPENDED_BYTES) > 0:
            with open_image(file, path) as image:
                if excess > _MAX_JPEG_BYTES_A_PIXEL * image.width * image.height:
                    raise InputError(
                        f"{path} is far longer than its picture, like a Motion JPEG video: "
                        "save one frame as a still."
                    )


def unread_jpeg(image: Image.Image) -> bytes | None:
    """The file of a JPEG image that has only been opened, and so cannot have been edited."""
    with _CALLERS_IMAGES, file_behind(image) as file:
        is_unread = isinstance(image, JpegImageFile) and image.tile and not image.decoderconfig
        if not (file and is_unread) or image.tell():
            return None
        file.seek(0)
        return read_file(file, MAX_FILE_BYTES)


def mirrored_to(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Crop or pad by reflection to `size`. Unlike resizing, this keeps a photograph's fine texture."""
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


@contextmanager
def _reading(name: PathName) -> Iterator[None]:
    try:
        with own_pixel_limit():
            yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{name} is larger than this program's PIL.Image.MAX_IMAGE_PIXELS allows."
        ) from error
    except AssertionError as error:  # what Pillow raises for an image whose file is closed
        raise InputError(f"{name} cannot be read: load a PIL image before its file is closed.") from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError, struct.error) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _from_array(array: Pixels) -> Picture:
    layers = array[..., None] if array.ndim == 2 else array
    if array.dtype != np.uint8 or layers.ndim != 3 or not 1 <= layers.shape[2] <= 4:
        raise InputError(
            f"An array must be uint8, height by width by 1 to 4 channels, not {array.dtype} {array.shape}."
        )
    check_size(layers.shape[1], layers.shape[0])
    if layers.shape[2] in (1, 3):
        return Picture(np.ascontiguousarray(layers))
    alpha = None if layers[..., -1].min() == 255 else layers[..., -1].copy()
    return Picture(np.ascontiguousarray(layers[..., :-1]), alpha)


def _from_callers_image(image: Image.Image, file: IO[bytes] | None) -> Picture:
    """Take pixels from `image`, which may have been edited, and from `file` only what Pillow discards."""
    if image.format == "TIFF" and file:
        # Reopen it: seeking would move the caller's image, and loading removes the orientation tag.
        seek_still(again := open_image(file, _UNNAMED), _UNNAMED)
        on_thumbnail = getattr(image, "is_animated", False) and image.tell() != again.tell()
        return _from_image(again if on_thumbnail else image, file, read_tags(again))
    seek_still(image, _UNNAMED)
    return _from_image(image, file)


def _from_image(image: Image.Image, file: IO[bytes] | None, exif: Tags | None = None) -> Picture:
    check_size(*image.size)
    header = read_header(image, file)
    # Loading applies and removes a TIFF's orientation, so read its EXIF first. A PNG's may follow its pixels.
    turns_itself = image.format == "TIFF"
    if turns_itself and exif is None:
        exif = read_tags(image)
    shown = in_8_bits(image, header, file)
    exif = read_tags(image) if exif is None else exif
    orientation = orientation_in(exif)
    picture = _from_array(np.asarray(shown if turns_itself else turned(shown, orientation)))
    metadata = metadata_of(image, header, exif, picture.colour).turned(orientation)
    return replace(picture, metadata=metadata, orientation=orientation)
