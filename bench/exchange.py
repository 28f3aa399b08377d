"""Sending a full message with one codec and reading it with another, whatever the carrier."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from stegokit import Codec, CoverCodec
from stegokit.crypto.keys import Key
from stegokit.errors import StegoError
from stegokit.media.formats import suffix_of
from stegokit.media.source import ImageSource

_GENERATED_SIZE = (128, 128)
_TEXT_BYTES = 128  # text has no capacity: it grows with the message


@dataclass(frozen=True)
class Sent:
    message: bytes
    key: Key
    carrier: bytes | str  # a PNG file, a JPEG file from a robust model, or text
    seconds: float


def usual_suffix(codec: Codec) -> str:
    return suffix_of("jpeg" if "jpeg" in codec.spec.formats else codec.spec.formats[0])


def full_load(
    codec: Any, cover: ImageSource, size: tuple[int, int] = _GENERATED_SIZE
) -> tuple[dict[str, Any], int]:
    """The options that this codec's `embed` needs, none for text, and the bytes that fill such a carrier."""
    if codec.spec.reads == "text":
        return {}, _TEXT_BYTES
    where: dict[str, Any] = {"cover": cover} if isinstance(codec, CoverCodec) else {"size": size}
    return where, codec.capacity(**where)


def send(
    codec: Any,
    key: Key,
    cover: ImageSource,
    rng: np.random.Generator,
    size: tuple[int, int] = _GENERATED_SIZE,
) -> Sent:
    """Embed as many random bytes as fit. Only photo models use the `cover`, and only Glows the `size`."""
    where, length = full_load(codec, cover, size)
    message = rng.bytes(length)
    start = time.perf_counter()
    stego = codec.embed(message, key, **where)
    seconds = time.perf_counter() - start
    return Sent(
        message,
        key,
        stego.text if codec.spec.reads == "text" else stego.to_bytes(usual_suffix(codec)),
        seconds,
    )


def fault_in_receiving(codec: Any, sent: Sent) -> str | None:
    """None if the exact bytes come back."""
    try:
        return None if codec.extract(sent.carrier, sent.key) == sent.message else "Wrong bytes came back."
    except StegoError as error:
        return str(error)
