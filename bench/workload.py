"""One message through any codec, for the benchmarks, the studies, the doctor, the demo and the soak."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from stegokit import Codec, CoverCodec, ImageSource, Key, Stego, StegoError
from stegokit.media.encoding import encode_picture
from stegokit.media.formats import Output
from stegokit.media.pictures import Picture, Pixels
from stegokit.media.source import Source

EmbedOptions = Mapping[str, object]

TEXT_BYTES = 128  # stands in for a full message, since a text grows to fit
_JPEG_COVER = Output("jpeg", quality=75)


def as_cover(codec: Codec, pixels: Pixels) -> Pixels | bytes:
    """The pixels, or a JPEG file of them for a model that embeds in JPEG coefficients."""
    return encode_picture(Picture(pixels), _JPEG_COVER) if codec.spec.reads == "jpeg" else pixels


def pixels_of(picture: ImageSource) -> Pixels:
    return Source.of(picture).picture.rgb()


def usual_options(codec: Codec, cover: Pixels, size: tuple[int, int] | None = None) -> dict[str, object]:
    """The cover or the size, if the model takes either. A carrier that can be a JPEG file is one."""
    if isinstance(codec, CoverCodec):
        formats = codec.spec.formats
        return {"cover": as_cover(codec, cover), "format": "jpeg" if "jpeg" in formats else formats[0]}
    return {"size": size} if size and any(each.name == "size" for each in codec.spec.options) else {}


def full_length(codec: Codec, options: EmbedOptions) -> int:
    return TEXT_BYTES if codec.spec.reads == "text" else codec.capacity_with(options)


class Workload:
    """Embeds a message at once, by default a full random one. `embed` and `extract` are the calls to time."""

    def __init__(
        self, codec: Codec, options: EmbedOptions, message: bytes | None = None, key: Key | None = None
    ) -> None:
        self.codec, self.options, self.key = codec, options, key or Key.generate()
        self.message = (
            np.random.default_rng(0).bytes(full_length(codec, options)) if message is None else message
        )
        self.stego = self.embed()

    def embed(self) -> Stego:
        return self.codec.embed_with(self.message, self.key, self.options)

    def extract(self) -> bytes:
        return self.codec.extract(self.carrier, self.key)

    @cached_property
    def file(self) -> bytes:
        return self.stego.to_bytes()

    @property
    def carrier(self) -> ImageSource:
        """In memory, as the receiver takes it: pixels or text, or the file for a model that reads JPEG."""
        return self.file if self.codec.spec.reads == "jpeg" else self.stego

    def fault(self, receiver: Codec | None = None, carrier: ImageSource | None = None) -> str | None:
        """Why the message did not come back from `carrier`, by default the saved file. None if it did."""
        try:
            found = (receiver or self.codec).extract(self.file if carrier is None else carrier, self.key)
        except StegoError as error:
            return str(error)
        return None if found == self.message else "Wrong bytes came back."
