"""What the carriers that hide a message in the caller's picture share."""

from abc import abstractmethod
from dataclasses import dataclass, field

from stegokit.blas import one_blas_thread
from stegokit.carriers.contract import Codec
from stegokit.carriers.results import StegoImage
from stegokit.crypto.compression import Payload, check_message
from stegokit.crypto.keys import Key, require_sending_key
from stegokit.errors import InputError
from stegokit.media.formats import Output, check_format
from stegokit.media.source import ImageSource, Source

_ERASING_ATTEMPTS = 8  # each changes other places, and one that touches an old message erases it


@dataclass(frozen=True)
class Request:
    """The checked arguments of `CoverCodec.embed`."""

    message: bytes = field(repr=False)
    key: Key
    cover: Source
    output: Output
    compress: bool

    def payload(self, capacity: int) -> Payload:
        """The message as it is to be framed, or `CapacityError`."""
        return Payload.fitting(self.message, capacity, "this cover", compress=self.compress)


class CoverCodec(Codec[StegoImage]):
    """Hides a message in a cover picture. A subclass gives `spec`, `_capacity`, `_embed` and `_read`."""

    _capacity_keywords = ("cover", "format", "quality")
    _embed_keywords = (*_capacity_keywords, "keep_metadata", "compress", "check_cover")

    @one_blas_thread()
    def capacity(self, cover: ImageSource, *, format: str | None = None, quality: int | None = None) -> int:
        """Return how many message bytes fit, however incompressible. The arguments are those of `embed`."""
        output = self._output(format, quality)
        return self._capacity(Source.of(cover).as_cover_for(output.format), output)

    @one_blas_thread()
    def embed(
        self,
        message: bytes,
        key: Key,
        cover: ImageSource,
        *,
        format: str | None = None,
        quality: int | None = None,
        keep_metadata: bool = False,
        compress: bool = True,
        check_cover: bool = True,
    ) -> StegoImage:
        """Hide a message with this model, and read it back before returning the carrier.

        The arguments and errors are those of `stegokit.embed`. The default format is the model's own.

        Example:
            >>> codec = stegokit.load("clpstnet")
            >>> codec.extract(codec.embed(b"meet at noon", key, cover=photo), key)
            b'meet at noon'
        """
        require_sending_key(key)
        output = self._output(format, quality, keep_metadata)
        message = check_message(message)
        request = Request(message, key, Source.of(cover).as_cover_for(output.format), output, compress)
        return self._embed_over_old_messages(request) if check_cover else self._embed(request)

    @abstractmethod
    def _capacity(self, cover: Source, output: Output) -> int: ...

    @abstractmethod
    def _embed(self, request: Request) -> StegoImage:
        """Return a carrier that the receiver has read back, or raise `CapacityError`."""

    def _output(self, format: str | None, quality: int | None, keep_metadata: bool = False) -> Output:
        chosen = self.spec.formats[0] if format is None else check_format(format, self.spec.formats)
        return Output(chosen, quality, keep_metadata)

    def _embed_over_old_messages(self, request: Request) -> StegoImage:
        """Erase or refuse a message that the cover holds already, or it could be read in place of the new."""
        cover, key = request.cover, request.key
        others = (each for each in self._installed() if each.bundle.folder != self.bundle.folder)
        models = [each for each in (self, *others) if each.spec.reads != "text"]
        if not any(each.has_message(cover, key) for each in models if each.spec.is_robust):
            fragile = [each for each in models if not each.spec.is_robust and each is not self]
            for _ in range(_ERASING_ATTEMPTS):
                stego = self._embed(request)
                source = stego.as_source()
                if all(each.leftover(cover, source, key) in (None, request.message) for each in fragile):
                    return stego
        raise InputError(
            "This cover already holds a message under this key: embed in the original photograph."
        )
