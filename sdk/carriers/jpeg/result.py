"""What `clpstnet-jpeg` returns: a finished file."""

from stegokit.caching import cached_property
from stegokit.carriers.results import Diagnostics, Stego, StegoImage
from stegokit.errors import InputError
from stegokit.media.formats import parse_format
from stegokit.media.pictures import Picture
from stegokit.media.source import Source


class StegoJpeg(StegoImage):
    """The message is in the file's coefficients. `image` and `pixels` only show the picture."""

    def __init__(self, file: bytes, model: str, diagnostics: Diagnostics) -> None:
        Stego.__init__(self, model, "jpeg", diagnostics)
        self._file = file

    @cached_property
    def picture(self) -> Picture:
        return self.as_source().picture

    def as_source(self) -> Source:
        return Source(self._file)

    def to_bytes(self, format: str | None = None, *, quality: int | None = None) -> bytes:
        """Return the JPEG file. Any other format or quality raises `InputError`."""
        if format is not None and (other := parse_format(format)) != "jpeg":
            raise InputError(
                f"Saving as {other.upper()} would destroy this message, which is in JPEG coefficients: "
                f"save as .jpg, or embed again with format={other!r} (--format {other})."
            )
        if quality is not None:
            raise InputError("Compressing again would destroy this message: give quality= when embedding.")
        return self._file

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in self.__dict__.items() if name != "picture"}
