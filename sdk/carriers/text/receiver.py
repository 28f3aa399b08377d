"""Reading a message from text, whichever writer and coder made it."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Protocol, runtime_checkable

from stegokit.carriers.text.greedy import read_greedy
from stegokit.carriers.text.race_reader import RaceReader
from stegokit.carriers.text.stretches import REGISTERS
from stegokit.carriers.text.units import decode_text, split_units
from stegokit.carriers.text.vocabulary import Vocabulary
from stegokit.crypto.keys import Key, require_key
from stegokit.errors import InputError, NoMessageError
from stegokit.media.files import read_file
from stegokit.runtime.bundle import Bundle, read_manifest


@runtime_checkable
class HasText(Protocol):
    @property
    def text(self) -> str: ...


TextSource = str | bytes | os.PathLike[str] | HasText
MAX_TEXT_LENGTH = 2**23  # characters, or the bytes of a file


def extract_text(text: TextSource, key: Key) -> bytes:
    """Read a string, a file's bytes or a `Path` with no model, or raise `NoMessageError`."""
    return read_text(text, key, _shipped_vocabulary)


def read_text(text: TextSource, key: Key, vocabulary: Callable[[], Vocabulary] | None) -> bytes:
    """`vocabulary` is for the greedy coder, and is asked for only if the race code finds nothing."""
    require_key(key)
    units = split_units(_as_string(text))

    def attempts() -> Iterator[bytes | None]:
        readers = []
        for register in REGISTERS:
            readers.append(RaceReader(units, key, register))
            yield readers[-1].read(every_end=False)
        if vocabulary is not None:
            yield read_greedy(units, key, vocabulary())
        yield from (reader.read(every_end=True) for reader in readers)

    for message in attempts():
        if message is not None:
            return message
    raise NoMessageError


def _as_string(text: TextSource) -> str:
    if isinstance(text, os.PathLike):
        text = read_file(text, MAX_TEXT_LENGTH)
    elif isinstance(text, HasText):
        text = text.text
    if not isinstance(text, str | bytes):
        raise InputError(f"The text must be a string, bytes or a Path, not {type(text).__name__}.")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"The text is longer than the limit of {MAX_TEXT_LENGTH:,} characters.")
    return text if isinstance(text, str) else decode_text(text)


@cache
def _shipped_vocabulary() -> Vocabulary:
    folder = Path(__file__).parents[2] / "models" / "text-vae"
    # Not `Bundle.open`, which would read and hash the weights.
    return Vocabulary.of(Bundle(folder, read_manifest(folder)))
