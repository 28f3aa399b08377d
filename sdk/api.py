"""Embedding and extracting without naming a model."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal, overload

from stegokit.carriers.contract import Codec, as_list
from stegokit.carriers.results import Stego, StegoImage, StegoText
from stegokit.choice import choose
from stegokit.crypto.keys import Key, require_key
from stegokit.errors import CapacityError, InputError, NoMessageError
from stegokit.media.formats import format_named
from stegokit.media.source import ImageSource, Source, TextSource
from stegokit.registry import installed_codecs

Keys = Key | Iterable[Key]


@dataclass(frozen=True)
class Found:
    """A message, the key that opened it, and the model that read it."""

    message: bytes = field(repr=False)
    key: Key
    model: str


@overload
def embed(
    message: bytes,
    key: Key,
    cover: ImageSource,
    *,
    format: str | None = ...,
    robust: bool = ...,
    quality: int | None = ...,
    keep_metadata: bool = ...,
    compress: bool = ...,
    check_cover: bool = ...,
    engine: str = ...,
    threads: int | None = ...,
) -> StegoImage: ...
@overload
def embed(
    message: bytes,
    key: Key,
    *,
    format: Literal["txt"],
    compress: bool = ...,
    engine: str = ...,
    threads: int | None = ...,
) -> StegoText: ...
def embed(
    message: bytes,
    key: Key,
    cover: ImageSource | None = None,
    *,
    format: str | None = None,
    robust: bool = False,
    quality: int | None = None,
    keep_metadata: bool = False,
    compress: bool = True,
    check_cover: bool = True,
    engine: str = "auto",
    threads: int | None = None,
) -> Stego:
    """Hide a message with the model that suits the format, and read it back before returning the carrier.

    Args:
        message: Any bytes.
        key: The secret that the receiver shares.
        cover: A path, an open file, a file's bytes, a PIL image or a uint8 array.
        format: `"jpeg"`, `"png"`, `"tiff"`, `"bmp"`, `"webp"` or `"webp-lossless"`; or `"txt"`, with no
            cover. By default a lossy cover gives JPEG, and any other PNG.
        robust: Make a short message survive recompression and resizing.
        quality: From 1 to 100, for JPEG and lossy WebP.
        keep_metadata: Keep the cover's EXIF and XMP. Colour and resolution are always kept.
        compress: Compress the message where that makes it shorter.
        check_cover: Erase or refuse a message that the cover already holds under this key. A pipeline
            whose covers are always fresh can save that time.
        engine: As for `load`.
        threads: By default, every core.

    Raises:
        CapacityError: The message does not fit.
        InputError: The cover or an argument cannot be used.

    Example:
        >>> stego = stegokit.embed(b"meet at noon", key, cover=photo, format="png")
        >>> stego.model, stego.format
        ('clpstnet', 'png')
    """
    options = given(quality=quality) | {"compress": compress}
    if cover is not None:
        options |= {"keep_metadata": keep_metadata, "check_cover": check_cover}
    source = None if cover is None else Source.of(cover)
    codec, chosen = choose(installed_codecs(engine, threads), source, format, robust)
    return embed_as(codec, chosen, message, key, source, options)


def embed_as(
    codec: Codec, format: str, message: bytes, key: Key, cover: Source | None, options: Mapping[str, object]
) -> Stego:
    """Embed with the chosen codec. If the message does not fit, the error names what would hold it."""
    if cover is None:
        return codec.embed_with(message, key, options)
    try:
        return codec.embed_with(message, key, {"cover": cover, "format": format, **options})
    except CapacityError as error:
        if error.capacity is None:
            raise
        remedies = ["use a larger cover", "spread it over several (--split, embed_split)"]
        for other in ("jpeg", "png"):
            with suppress(InputError):
                if (fits := capacity(cover, format=other)) >= len(message):
                    how = "without --robust " if codec.spec.is_robust else ""
                    remedies.insert(0, f"save as {other.upper()} {how}({fits:,} bytes)")
        raise CapacityError(f"{error} To hold it, {', or '.join(remedies)}.", error.capacity) from None


def capacity(
    cover: ImageSource | None = None,
    *,
    format: str | None = None,
    robust: bool = False,
    quality: int | None = None,
) -> int:
    """Return how many message bytes `embed` takes with the same arguments, however incompressible.

    Raises:
        InputError: The cover or an argument cannot be used.

    Example:
        >>> stegokit.capacity(cover=photo, format="png") > stegokit.capacity(cover=photo, robust=True) > 0
        True
    """
    source = None if cover is None else Source.of(cover)
    codec, chosen = choose(installed_codecs(), source, format, robust)
    return codec.capacity_with(given(cover=source, format=source and chosen, quality=quality))


def find(carrier: ImageSource, keys: Keys, *, engine: str = "auto", threads: int | None = None) -> Found:
    """Read the message in a picture or text, trying every installed model, and say what matched.

    Args:
        carrier: A path, an open file, a file's bytes, a PIL image, an array, or what `embed` returned.
        keys: One key, or several in order of preference.
        engine: As for `load`.
        threads: By default, every core.

    Raises:
        NoMessageError: No key is right, or the carrier is empty or damaged.
        InputError: The carrier cannot be read.

    Example:
        >>> stego = stegokit.embed(b"hi", key, photo, format="png")
        >>> found = stegokit.find(stego, [stegokit.Key.generate(), key])
        >>> found.message, found.key == key, found.model
        (b'hi', True, 'clpstnet')
    """
    source, keys = Source.of(carrier), as_keys(keys)
    codecs = [
        each for each in installed_codecs(engine, threads) if (each.spec.reads == "text") == source.is_text
    ]
    try:
        return search(codecs, source, keys)
    except NoMessageError:
        if source.is_text and format_named(PurePath(source.name).suffix) not in (None, "txt"):
            raise InputError(f"{source.name} is not an image: it holds text, with no message.") from None
        raise


def extract(carrier: ImageSource, key: Keys, *, engine: str = "auto", threads: int | None = None) -> bytes:
    """Return the exact message in a picture or text file. The arguments and errors are those of `find`.

    Example:
        >>> stegokit.extract(stegokit.embed(b"meet at noon", key, cover=photo).to_bytes(), key)
        b'meet at noon'
    """
    return find(carrier, key, engine=engine, threads=threads).message


def extract_text(text: TextSource, key: Keys) -> bytes:
    """Return the exact message in a text, running no model. Unlike `extract`, it takes a `str` as the text.

    Example:
        >>> stegokit.extract_text(stegokit.embed(b"hi", key, format="txt").text, key)
        b'hi'
    """
    codecs = [codec for codec in installed_codecs() if codec.spec.reads == "text"]
    return search(codecs, Source.of(text, str_is_text=True), as_keys(key)).message


def search(codecs: Sequence[Codec], source: Source, keys: Sequence[Key]) -> Found:
    for thorough in (False, True):
        for key in keys:
            for codec in codecs:
                with suppress(NoMessageError):
                    return Found(codec.read(source, key, thorough=thorough), key, codec.name)
    raise NoMessageError


def as_keys(keys: Keys) -> list[Key]:
    if isinstance(keys, Key | str | bytes) or not isinstance(keys, Iterable):
        return [require_key(keys)]
    if listed := [require_key(key) for key in as_list(keys, "keys")]:
        return listed
    raise InputError("The list of keys is empty.")


def given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}
