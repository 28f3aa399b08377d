"""Finding a split message's parts among other files, and putting them in order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from stegokit.albums.members import Album, Member, Progress, Workers, members_of, naming
from stegokit.carriers.contract import Codec
from stegokit.crypto.compression import decompress
from stegokit.crypto.keys import Key
from stegokit.crypto.parts import Part
from stegokit.errors import InputError, NoMessageError, StegoError
from stegokit.registry import installed_codecs
from stegokit.search import Keys, as_keys, search_pass

_NAMES_SHOWN = 5


@dataclass
class _Parts:
    """Those found so far of one message."""

    by_index: dict[int, Part] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)

    @property
    def first(self) -> Part:
        return next(iter(self.by_index.values()))

    @property
    def is_whole(self) -> bool:
        return self.first.count == len(self.by_index) == 1 + max(self.by_index)

    def __str__(self) -> str:
        return f"{len(self.by_index):,} of {self.first.count:,} parts"


def extract_split(
    carriers: Album,
    key: Keys,
    *,
    engine: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> bytes:
    """Return the exact message that `embed_split` spread over these carriers.

    Args:
        carriers: A list or a folder, in any order. Copies and unrelated files do no harm.
        key: One key, or several.
        progress: As for `embed_split`.

    Raises:
        NoMessageError: A part is missing or damaged. The error says how many were found.
        InputError: There are parts of more than one message.

    Example:
        >>> first, second = stegokit.embed_split(b"meet at noon", key, covers=[photo[:100], photo[100:]])
        >>> stegokit.extract_split([second, photo, first], key)
        b'meet at noon'
    """
    codecs = installed_codecs(engine, threads)
    return join(members_of(carriers, "carrier"), codecs, as_keys(key), Workers(threads, progress))


def join(carriers: Sequence[Member], codecs: Sequence[Codec], keys: Sequence[Key], workers: Workers) -> bytes:
    albums: dict[tuple[Key, bytes], _Parts] = defaultdict(_Parts)
    unreadable: list[str] = []
    codecs = [codec for codec in codecs if codec.spec.reads != "text"]
    for stage, thorough in (("Reading", False), ("Searching", True)):
        results, unmatched = workers.map(stage, partial(_read, codecs, keys, thorough), carriers), []
        for carrier, result in zip(carriers, results, strict=True):
            if isinstance(result, StegoError):
                unreadable.append(carrier.name)
            elif result is None:
                unmatched.append(carrier)
            else:
                key, part = result
                albums[key, part.album].by_index[part.index] = part
                albums[key, part.album].files.append(carrier.name)
        # Taking the whole one could return an old message in place of a new one that lacks a part.
        if len(albums) > 1:
            each = "; ".join(f"{parts} in {_some(parts.files)}" for parts in albums.values())
            raise InputError(f"These are parts of {len(albums)} different messages: {each}. Give just one's.")
        for parts in albums.values():
            if parts.is_whole:
                data = b"".join(parts.by_index[index].data for index in range(parts.first.count))
                return decompress(data) if parts.first.compressed else data
        carriers = unmatched
    found = "".join(f"Found {parts}: the rest are missing or damaged." for parts in albums.values())
    found = found or "Found no part of a split message under this key."
    raise NoMessageError(found + (f" Could not read {_some(unreadable)} as pictures." if unreadable else ""))


def _read(
    codecs: Sequence[Codec], keys: Sequence[Key], thorough: bool, carrier: Member
) -> tuple[Key, Part] | StegoError | None:
    try:
        found = search_pass(codecs, carrier.open(), keys, thorough=thorough)
    except InputError as error:
        return naming(carrier, error)
    part = found and Part.from_message(found.message, found.key)
    return (found.key, part) if found and part else None


def _some(names: Iterable[str]) -> str:
    shown = list(map(repr, names))
    more = f" and {len(shown) - _NAMES_SHOWN:,} more" if len(shown) > _NAMES_SHOWN else ""
    return ", ".join(shown[:_NAMES_SHOWN]) + more
