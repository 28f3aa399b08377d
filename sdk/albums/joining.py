"""Finding a split message's parts among other files, and putting them in order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from stegokit.albums.members import Album, Member, Progress, Workers, members_of
from stegokit.carriers.contract import Codec
from stegokit.crypto.compression import decompress
from stegokit.crypto.keys import Key
from stegokit.crypto.parts import Part
from stegokit.errors import InputError, NoMessageError, StegoError
from stegokit.registry import installed_codecs
from stegokit.search import Found, Keys, as_keys, search_pass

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

    def message(self) -> bytes:
        data = b"".join(self.by_index[index].data for index in range(self.first.count))
        return decompress(data) if self.first.compressed else data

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
        carriers: A folder, or a list of pictures and folders, in any order. Copies and unrelated files do
            no harm.
        key: One key, or several.
        progress: As for `embed_split`.

    Raises:
        NoMessageError: A part is missing or damaged. The error says how many were found.
        InputError: There are parts of more than one message, or no file can be read.

    Example:
        >>> first, second = stegokit.embed_split(b"meet at noon", key, covers=[photo[:100], photo[100:]])
        >>> stegokit.extract_split([second, photo, first], key)
        b'meet at noon'
    """
    codecs = installed_codecs(engine, threads)
    return join(members_of(carriers, "carrier"), codecs, as_keys(key), Workers(threads, progress))


def join(carriers: Sequence[Member], codecs: Sequence[Codec], keys: Sequence[Key], workers: Workers) -> bytes:
    albums: dict[tuple[Key, bytes], _Parts] = defaultdict(_Parts)
    errors: list[StegoError] = []
    unsplit: list[str] = []
    codecs, pending = [codec for codec in codecs if codec.spec.reads != "text"], carriers
    for stage, thorough in (("Reading", False), ("Searching", True)):
        results, unmatched = workers.map(stage, partial(_read, codecs, keys, thorough), pending), []
        for carrier, result in zip(pending, results, strict=True):
            if result is None:
                unmatched.append(carrier)
            elif isinstance(result, StegoError):
                errors.append(result)
            elif part := Part.from_message(result.message, result.key):
                albums[result.key, part.album].by_index[part.index] = part
                albums[result.key, part.album].files.append(carrier.name)
            else:
                unsplit.append(carrier.name)
        # Taking the whole one could return an old message in place of a new one that lacks a part.
        if len(albums) > 1:
            each = "; ".join(f"{parts} in {_first_few(parts.files)}" for parts in albums.values())
            raise InputError(
                f"These are parts of {len(albums)} different messages: {each}. Give the files of just one."
            )
        for parts in albums.values():
            if parts.is_whole:
                return parts.message()
        pending = unmatched
    if len(errors) == len(carriers):
        raise errors[0]
    raise _not_whole(next(iter(albums.values()), None), unsplit, errors)


def _read(
    codecs: Sequence[Codec], keys: Sequence[Key], thorough: bool, carrier: Member
) -> Found | StegoError | None:
    try:
        return search_pass(codecs, carrier.open(), keys, thorough=thorough)
    except InputError as error:
        return carrier.add_name_to(error)


def _not_whole(parts: _Parts | None, unsplit: Sequence[str], errors: Sequence[StegoError]) -> NoMessageError:
    if parts:
        text = f"Found {parts}: the rest are missing or damaged."
    else:
        text = "Found no part of a split message under this key."
        if unsplit:
            text += f" A whole message is in {_first_few(unsplit)}: extract it without --join."
    if errors:
        which = "One file" if len(errors) == 1 else f"{len(errors):,} files, such as this,"
        text += f" {which} could not be read. {errors[0]}"
    return NoMessageError(text)


def _first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more
