"""A picture that carries a message, and the file formats that keep it."""

import io
from collections.abc import Callable
from functools import cached_property
from typing import Any

from PIL import Image, PngImagePlugin

from stegokit.errors import InputError
from stegokit.media.files import PathName, as_path, write_file
from stegokit.media.pictures import Picture, Pixels

FILE_FORMATS = {
    ".png": "PNG",
    ".bmp": "BMP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
}
LOSSY_FORMATS = ("JPEG", "WEBP")
_LOSSLESS_OPTIONS: dict[str, dict[str, Any]] = {
    # Run-length matching is several times faster than zlib's default, and as tight on noisy pixels.
    "PNG": {"compress_type": 3},
    "BMP": {},
    "TIFF": {"compression": "tiff_adobe_deflate"},
}
_LOSSY_QUALITY = 92


def file_format(suffix: str) -> str:
    """Pillow's name for a format given as `png`, `.PNG` or the like."""
    try:
        return FILE_FORMATS["." + suffix.lower().removeprefix(".")]
    except KeyError:
        raise InputError(f"Cannot save as {suffix or 'a name with no extension'}: use .png.") from None


def check_format(suffix: str, *, survives_loss: bool) -> str:
    name = file_format(suffix)
    if name in LOSSY_FORMATS and not survives_loss:
        raise InputError(
            f"{name} is a lossy format and would destroy this message: save as PNG, BMP or TIFF, "
            "or embed with clpstnet-robust."
        )
    return name


def check_text_format(suffix: str) -> None:
    if "." + suffix.lower().removeprefix(".") in FILE_FORMATS:
        raise InputError(f"This model writes text, not {suffix}: name the output .txt.")


class StegoImage:
    """What `embed` returns. The receiver has already read the message back from these pixels.

    `check_lossy` raises unless a file's bytes still hold the message; without it lossy formats are refused.
    """

    def __init__(
        self, picture: Picture, *, attempts: int = 1, check_lossy: Callable[[bytes], None] | None = None
    ) -> None:
        self.picture = picture
        self._check_lossy = check_lossy
        self.attempts = attempts

    @property
    def pixels(self) -> Pixels:
        """Height by width by channels, with any alpha last. Read-only."""
        view = self.picture.layers().view()
        view.flags.writeable = False
        return view

    @cached_property
    def image(self) -> Image.Image:
        return self.picture.to_image()

    def to_bytes(self, format: str = "png") -> bytes:
        name = check_format(format, survives_loss=self._check_lossy is not None)
        if self.picture.alpha is not None and name in ("BMP", "JPEG"):
            raise InputError(f"{name} cannot keep this picture's transparency: save as PNG.")
        if name == "PNG" and len(self.picture.icc_profile or b"") >= PngImagePlugin.MAX_TEXT_CHUNK:
            raise InputError("This picture's colour profile is too large for PNG readers: save as TIFF.")
        file, chunks = io.BytesIO(), PngImagePlugin.PngInfo()
        for chunk in self.picture.colour_chunks:
            chunks.add(*chunk)
        options = {"pnginfo": chunks, **_LOSSLESS_OPTIONS.get(name, {"quality": _LOSSY_QUALITY})}
        # WebP stores grey as colour, which a grey profile cannot describe.
        profile = b"" if name == "WEBP" and self.picture.colour.shape[2] == 1 else self.picture.icc_profile
        try:
            self.picture.to_image().save(file, name, icc_profile=profile, **options)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot save this picture as {name}: {error}.") from error
        if name in LOSSY_FORMATS and self._check_lossy is not None:
            self._check_lossy(file.getvalue())
        return file.getvalue()

    def __getstate__(self) -> dict[str, Any]:
        """The check holds the key and the message, which must not follow a carrier into a queue or cache."""
        return self.__dict__ | {"_check_lossy": self._check_lossy and _cannot_check}

    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        """Write the format that the extension names."""
        write_file(path, self.to_bytes(as_path(path).suffix), overwrite=overwrite)


def _cannot_check(file: bytes) -> None:
    raise InputError("A pickled carrier cannot check a lossy file: call to_bytes first, or save as PNG.")
