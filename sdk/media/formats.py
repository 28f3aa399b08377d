"""The file formats that a carrier can be saved in, and their names."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from stegokit.errors import InputError

Format = Literal["png", "tiff", "bmp", "webp-lossless", "jpeg", "webp", "txt"]

LOSSLESS_FORMATS: tuple[Format, ...] = ("png", "tiff", "bmp", "webp-lossless")
LOSSY_FORMATS: tuple[Format, ...] = ("jpeg", "webp")
_NAMES: dict[str, Format] = {
    **{name: name for name in (*LOSSLESS_FORMATS, *LOSSY_FORMATS)},
    "jpg": "jpeg",
    "tif": "tiff",
    "txt": "txt",
}
_SUFFIXES = {"jpeg": ".jpg", "webp-lossless": ".webp"}


@dataclass(frozen=True)
class Output:
    """How a picture is to be saved. `quality` is for the lossy formats."""

    format: Format = "png"
    quality: int | None = None
    keep_metadata: bool = False

    def __post_init__(self) -> None:
        if self.quality is None:
            return
        if not isinstance(self.quality, Integral) or self.quality is True or not 1 <= self.quality <= 100:
            raise InputError(f"quality must be a whole number from 1 to 100, not {self.quality!r}.")
        if self.format not in LOSSY_FORMATS:
            raise InputError(
                f"quality is for JPEG and lossy WebP, and this carrier is {self.format.upper()}."
            )


def format_named(name: str) -> Format | None:
    """The format that a name or extension such as `jpeg` or `.JPG` stands for."""
    if not isinstance(name, str):
        raise InputError(f"A format is a name such as 'png', not {type(name).__name__}.")
    return _NAMES.get(name.lower().removeprefix("."))


def parse_format(name: str) -> Format:
    if format := format_named(name):
        return format
    raise InputError(f"Cannot save as {name or 'a name with no extension'}: use one of {', '.join(_NAMES)}.")


def check_format(name: str, writable: Collection[Format]) -> Format:
    """The format that `name` asks for, if a carrier that can be saved as `writable` survives it."""
    if "txt" in writable:
        if format_named(name) not in (None, "txt"):
            raise InputError(f"This model writes text, not {name}: name the output .txt.")
        return "txt"
    format = parse_format(name)
    if format in writable:
        return format
    if format == "webp" and "webp-lossless" in writable:
        return "webp-lossless"
    fault = "is lossy and would destroy" if format in LOSSY_FORMATS else "cannot hold"
    raise InputError(
        f"{format.upper()} {fault} this message: save as {' or '.join(writable)}, "
        "or name the format when embedding and let stegokit choose the model."
    )


def suffix_of(format: Format) -> str:
    return _SUFFIXES.get(format, f".{format}")
