"""What `embed` returns: a carrier from which the receiver has already read the message back."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

from PIL import Image

from stegokit.blas import one_blas_thread
from stegokit.errors import InputError
from stegokit.media.encoding import encode_picture
from stegokit.media.files import PathName, Writable, as_path, write_file
from stegokit.media.formats import LOSSLESS_FORMATS, LOSSY_FORMATS, Format, Output, check_format, format_named
from stegokit.media.pictures import Picture, Pixels
from stegokit.media.source import Source


@dataclass(frozen=True)
class Diagnostics:
    """How an embed went."""

    attempts: int = 1
    used_networks: bool = True
    fill: float | None = None  # the share of the carrier's capacity that the message takes
    caution: str = ""  # what the sender should know about this carrier, as a sentence
    raw_accuracy: float | None = None  # the share of coded bits read back right before error correction


class Stego(ABC):
    """A carrier, made by the model named `model`. `to_bytes()` gives it in `format`."""

    def __init__(self, model: str, format: Format, diagnostics: Diagnostics | None = None) -> None:
        self.model, self.format, self.diagnostics = model, format, diagnostics or Diagnostics()

    @property
    def attempts(self) -> int:
        return self.diagnostics.attempts

    @abstractmethod
    def as_source(self) -> Source:
        """The carrier as `extract` takes it."""

    @abstractmethod
    def to_bytes(self, format: str | None = None) -> bytes:
        """Return the carrier's file.

        Args:
            format: A name or extension, such as `"png"`. By default, the carrier's own `format`.

        Raises:
            InputError: That format would destroy the message.
        """

    def save(self, path: PathName | Writable, *, overwrite: bool = False, format: str | None = None) -> None:
        """Write the carrier, whole or not at all.

        Args:
            path: A file's name or an open file.
            overwrite: Replace a file that exists.
            format: By default the extension's, or the carrier's own for an open file that has none.

        Raises:
            InputError: The file exists or cannot be written, or its format would destroy the message.

        Example:
            >>> stegokit.embed(b"hi", key, photo, format="png").save("out.tiff")
        """
        write_file(path, self.to_bytes(format or self._format_for(path)), overwrite=overwrite)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.format} by {self.model}>"

    def _format_for(self, path: PathName | Writable) -> str | None:
        if isinstance(path, Writable):
            format: str | None = format_named(os.path.splitext(str(getattr(path, "name", "")))[1])  # noqa: PTH122
        else:
            format = format_named(suffix := as_path(path).suffix) or suffix
        return self.format if format and self.format.startswith(format) else format  # .webp has two kinds


class StegoImage(Stego):
    """A picture that carries a message.

    `check_lossy` raises unless a file's bytes still hold the message. Without it, lossy formats are refused.
    `file` is the picture as `output` saves it, if the sender has already made and checked that.
    """

    def __init__(
        self,
        picture: Picture,
        model: str,
        output: Output | None = None,
        diagnostics: Diagnostics | None = None,
        *,
        check_lossy: Callable[[bytes], None] | None = None,
        file: bytes | None = None,
    ) -> None:
        self._output, self._check_lossy = output or Output(), check_lossy
        self._picture = replace(picture, metadata=picture.metadata.kept(self._output.keep_metadata))
        self._checked_file = file
        super().__init__(model, self._output.format, diagnostics)

    @property
    def picture(self) -> Picture:
        return self._picture

    @property
    def pixels(self) -> Pixels:
        """Height by width by channels, with any alpha last. Read-only."""
        view = self.picture.layers().view()
        view.flags.writeable = False
        return view

    @property
    def image(self) -> Image.Image:
        return self.picture.to_image()

    def as_source(self) -> Source:
        return Source(self.picture)

    @one_blas_thread()
    def to_bytes(self, format: str | None = None, *, quality: int | None = None) -> bytes:
        """`quality`, from 1 to 100, is for JPEG and lossy WebP. Such a file is first read back."""
        writable = LOSSLESS_FORMATS + (LOSSY_FORMATS if self._check_lossy else ())
        chosen = self.format if format is None else check_format(format, writable)
        if quality is None and chosen in LOSSY_FORMATS:
            quality = self._output.quality
        output = replace(self._output, format=chosen, quality=quality)
        if self._checked_file and output == self._output:
            return self._checked_file
        file = encode_picture(self.picture, output)
        if self._check_lossy and chosen in LOSSY_FORMATS:
            self._check_lossy(file)
        return file

    def __getstate__(self) -> dict[str, object]:
        """The check could recognise other carriers under this key, so it stays out of queues and caches."""
        return self.__dict__ | {"_check_lossy": self._check_lossy and _cannot_check}


class StegoText(Stego):
    """A text that carries a message."""

    def __init__(self, text: str, model: str, diagnostics: Diagnostics | None = None) -> None:
        super().__init__(model, "txt", diagnostics)
        self.text = text

    def __str__(self) -> str:
        return self.text

    def as_source(self) -> Source:
        return Source(self.text)

    def to_bytes(self, format: str | None = None) -> bytes:
        check_format(format or self.format, [self.format])
        return f"{self.text}\n".encode()


def _cannot_check(file: bytes) -> None:
    raise InputError("A pickled carrier cannot check a new lossy file: save it in its own format, or as PNG.")
