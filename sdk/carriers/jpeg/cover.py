"""The JPEG whose coefficients are changed: the cover itself, or one made from its pixels."""

from dataclasses import dataclass

from stegokit.errors import InputError
from stegokit.media.encoding import encode_picture
from stegokit.media.formats import Output
from stegokit.media.jpeg.coefficients import Jpeg
from stegokit.media.jpeg.metadata import assemble
from stegokit.media.jpeg.segments import JpegError
from stegokit.media.pictures import Pixels
from stegokit.media.source import Source


@dataclass(frozen=True)
class JpegCover:
    jpeg: Jpeg
    keep_metadata: bool
    pixels: Pixels | None = None  # that `jpeg` was made from, where they are known
    caution: str = ""

    @classmethod
    def of(cls, source: Source, output: Output) -> "JpegCover":
        """A JPEG is compressed again only if `output` names a quality, or only Pillow can read it."""
        if not source.is_jpeg or output.quality is not None:
            return cls._compressed(source, output)
        try:
            return cls(Jpeg(source.data), output.keep_metadata)
        except JpegError as error:
            try:
                return cls._compressed(source, output, f"{error} So its picture was compressed again.")
            except InputError:
                raise error from None

    @classmethod
    def _compressed(cls, source: Source, output: Output, caution: str = "") -> "JpegCover":
        # The picture's writer has already left out what is not to be kept.
        return cls(Jpeg(encode_picture(source.picture, output)), True, source.picture.colour, caution)

    def to_bytes(self) -> bytes:
        return assemble(self.jpeg.segments(refit=True), self.jpeg.structure, self.keep_metadata)
