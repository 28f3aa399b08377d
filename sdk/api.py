"""Embedding and extracting without naming a model."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Literal, overload

from stegokit.albums.members import Album, Workers, is_folder
from stegokit.albums.splitting import capacity_of, plan
from stegokit.carriers.contract import Codec
from stegokit.carriers.results import Stego, StegoImage, StegoText
from stegokit.choice import Chooser
from stegokit.crypto.keys import Key
from stegokit.errors import CapacityError, InputError, NoMessageError
from stegokit.media.formats import Format, format_named
from stegokit.media.source import ImageSource, Source, TextSource
from stegokit.registry import installed_codecs
from stegokit.search import Found, Keys, as_keys, search

_SPACES_IN_A_TEXT = 12  # fewer than in a carrier, and more than in most paths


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
    chooser = Chooser(installed_codecs(engine, threads), format, robust)
    *_, stego = choose_and_embed(chooser, message, key, cover, options)
    return stego


def choose_and_embed(
    chooser: Chooser, message: bytes, key: Key, cover: ImageSource | None, options: Mapping[str, object]
) -> tuple[Codec, Format, Stego]:
    """What `embed` and the command share. If the message does not fit, the error names what would hold it."""
    source = None if cover is None else Source.of(cover)
    codec, format = chooser.choose(source)
    if source is None:
        return codec, format, codec.embed_with(message, key, options)
    try:
        return codec, format, codec.embed_with(message, key, {"cover": source, "format": format, **options})
    except CapacityError as error:
        if error.capacity is None:
            raise
        remedies = ["use a larger cover", "spread it over several (--split, embed_split)"]
        for other in ("jpeg", "png"):
            with suppress(InputError):
                if (fits := capacity(source, format=other)) >= len(message):
                    how = "without --robust " if codec.spec.is_robust else ""
                    remedies.insert(0, f"save as {other.upper()} {how}({fits:,} bytes)")
        raise CapacityError(f"{error} To hold it, {', or '.join(remedies)}.", error.capacity) from None


def capacity(
    cover: ImageSource | None = None,
    *,
    covers: Album | None = None,
    format: str | None = None,
    robust: bool = False,
    quality: int | None = None,
) -> int:
    """Return how many message bytes `embed` takes with the same arguments, however incompressible.

    For `covers`, or a folder as the `cover`, it is how many `embed_split` takes.

    Raises:
        InputError: The cover or an argument cannot be used.

    Example:
        >>> stegokit.capacity(cover=photo, format="png") > stegokit.capacity(cover=photo, robust=True) > 0
        True
    """
    if covers is not None and cover is not None:
        raise InputError("Give cover= or covers=, not both.")
    chooser = Chooser(installed_codecs(), format, robust)
    if (album := cover if is_folder(cover) else covers) is not None:
        return capacity_of(plan(album, chooser, quality, Workers(None, None)))
    return choose_and_measure(chooser, cover, given(quality=quality))[1]


def choose_and_measure(
    chooser: Chooser, cover: ImageSource | None, options: Mapping[str, object]
) -> tuple[str, int]:
    """The chosen model's name, and its capacity."""
    source = None if cover is None else Source.of(cover)
    codec, chosen = chooser.choose(source)
    where = {} if source is None else {"cover": source, "format": chosen}
    return codec.name, codec.capacity_with(given(**where, **options))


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
    if isinstance(carrier, str) and carrier.count(" ") >= _SPACES_IN_A_TEXT and not os.path.lexists(carrier):
        raise InputError("Here a str is a file's name: give the text itself to stegokit.extract_text.")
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

    Name a file with a `Path`. The other arguments and the errors are those of `find`.

    Example:
        >>> stegokit.extract_text(stegokit.embed(b"hi", key, format="txt").text, key)
        b'hi'
    """
    codecs = [codec for codec in installed_codecs() if codec.spec.reads == "text"]
    return search(codecs, Source.of(text, str_is_text=True), as_keys(key)).message


def given(**options: object) -> dict[str, object]:
    """The options that are not None."""
    return {name: value for name, value in options.items() if value is not None}
