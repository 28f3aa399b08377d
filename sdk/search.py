"""Trying several models and keys on one carrier."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from stegokit.carriers.contract import Codec, as_list
from stegokit.crypto.keys import Key, require_key
from stegokit.crypto.parts import refuse_part
from stegokit.errors import InputError, NoMessageError
from stegokit.media.source import Source

Keys = Key | Iterable[Key]


@dataclass(frozen=True)
class Found:
    """A message, the key that opened it, and the model that read it."""

    message: bytes = field(repr=False)
    key: Key
    model: str


def search(codecs: Sequence[Codec], source: Source, keys: Sequence[Key]) -> Found:
    for thorough in (False, True):
        if found := search_pass(codecs, source, keys, thorough=thorough):
            refuse_part(found.message, found.key)
            return found
    raise NoMessageError


def search_pass(
    codecs: Sequence[Codec], source: Source, keys: Sequence[Key], *, thorough: bool
) -> Found | None:
    """What it finds may be one part of a split message."""
    for key in keys:
        for codec in codecs:
            with suppress(NoMessageError):
                return Found(codec.read(source, key, thorough=thorough), key, codec.name)
    return None


def as_keys(keys: Keys) -> list[Key]:
    if isinstance(keys, Key | str | bytes) or not isinstance(keys, Iterable):
        return [require_key(keys)]
    if listed := [require_key(key) for key in as_list(keys, "keys")]:
        return listed
    raise InputError("The list of keys is empty.")
