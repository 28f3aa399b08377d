"""The one rule by which `stegokit.embed`, `stegokit.capacity` and the command choose a model and a format."""

from collections.abc import Iterable

from stegokit.carriers.contract import Codec
from stegokit.carriers.cover import CoverCodec
from stegokit.errors import InputError
from stegokit.media.formats import Format, check_format, parse_format
from stegokit.media.source import Source


def choose(
    codecs: Iterable[Codec], cover: Source | None, format: str | None, robust: bool = False
) -> tuple[Codec, Format]:
    """The first codec that writes the format. A robust one is chosen only on request, or if no other does."""
    wanted = parse_format(format) if format is not None else usual_format(cover)
    if cover is None and wanted != "txt":
        raise InputError(
            "Give --cover (cover=), or a model that generates its carrier: see `stegokit models`."
        )
    suitable = [
        codec
        for codec in codecs
        if wanted in codec.spec.formats
        and isinstance(codec, CoverCodec) == (cover is not None)
        and (codec.spec.is_robust or not robust)
    ]
    if not suitable:
        raise InputError(
            f"No {'robust ' if robust else ''}model makes {wanted} {'from' if cover else 'without'} a cover."
        )
    return min(suitable, key=lambda codec: codec.spec.is_robust), wanted


def format_for(codec: Codec, cover: Source | None, format: str | None) -> Format:
    """The format, when the caller has named the model."""
    if format is not None:
        return check_format(format, codec.spec.formats)
    usual = usual_format(cover)
    return usual if usual in codec.spec.formats else codec.spec.formats[0]


def usual_format(cover: Source | None) -> Format:
    """JPEG for a lossy cover, unless that would lose its transparency, and otherwise PNG."""
    is_opaque_and_lossy = (
        cover is not None and cover.is_lossy and (cover.is_jpeg or cover.picture.alpha is None)
    )
    return "jpeg" if is_opaque_and_lossy else "png"
