"""The one rule by which `stegokit.embed`, `stegokit.capacity` and the command choose a model and a format."""

from collections.abc import Sequence
from dataclasses import dataclass

from stegokit.carriers.contract import Codec
from stegokit.carriers.cover import CoverCodec
from stegokit.errors import InputError
from stegokit.media.formats import Format, check_format, parse_format
from stegokit.media.source import Source


@dataclass(frozen=True)
class Chooser:
    """`models` are those to choose from, in order of preference, or the one that the caller named."""

    models: Sequence[Codec] | Codec
    format: str | None = None
    robust: bool = False

    def __post_init__(self) -> None:
        if self.robust and isinstance(self.models, Codec) and not self.models.spec.is_robust:
            raise InputError(f"{self.models.name} is not robust: leave out --model or --robust.")

    def choose(self, cover: Source | None, lossless: Format = "png") -> tuple[Codec, Format]:
        """Unless a format was named, an opaque lossy cover gives JPEG, and any other gives `lossless`."""
        usual: Format = "jpeg" if self.format is None and _is_opaque_and_lossy(cover) else lossless
        if not isinstance(self.models, Codec):
            wanted = usual if self.format is None else parse_format(self.format)
            return self._writer_of(wanted, self.models, has_cover=cover is not None), wanted
        writable = self.models.spec.formats
        if self.format is not None:
            return self.models, check_format(self.format, writable)
        return self.models, usual if usual in writable else writable[0]

    def _writer_of(self, format: Format, codecs: Sequence[Codec], *, has_cover: bool) -> Codec:
        """A robust model is chosen only on request, or if no other writes the format."""
        if not has_cover and format != "txt":
            raise InputError(
                "Give --cover (cover=), or a model that generates its carrier: see `stegokit models`."
            )
        suitable = [
            codec
            for codec in codecs
            if format in codec.spec.formats
            and isinstance(codec, CoverCodec) == has_cover
            and (codec.spec.is_robust or not self.robust)
        ]
        if not suitable:
            kind = "robust model" if self.robust else "model"
            raise InputError(f"No {kind} makes {format} {'from' if has_cover else 'without'} a cover.")
        return min(suitable, key=lambda codec: codec.spec.is_robust)


def _is_opaque_and_lossy(cover: Source | None) -> bool:
    return cover is not None and cover.is_lossy and (cover.is_jpeg or cover.picture.alpha is None)
