"""The pictures of an album, and working through them on threads."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard, TypeVar

from stegokit.carriers.contract import as_list
from stegokit.errors import StegoError
from stegokit.media.files import PathName, Readable, as_path, read_file
from stegokit.media.folders import files_in, require_file
from stegokit.media.pictures import MAX_FILE_BYTES
from stegokit.media.source import ImageSource, Source
from stegokit.parallel import in_threads

Album = PathName | Iterable[ImageSource]  # a folder, or a list of pictures
Progress = Callable[[str, int, int], object]  # is given the stage, the pictures done, and their number

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Member:
    """A cover or carrier. It is decoded afresh for each use, so that no album is ever in memory."""

    given: ImageSource
    name: str
    path: Path | None

    def open(self) -> Source:
        if self.path:
            require_file(self.path)
        return Source.of(self.given)


def is_folder(album: object) -> TypeGuard[PathName]:
    return isinstance(album, str | os.PathLike) and os.path.isdir(as_path(album))


def members_of(album: Album, role: str) -> list[Member]:
    """`role` is `cover` or `carrier`, and names those that have no path."""
    if is_folder(album):
        return [Member(path, str(path), path) for path in files_in(Path(album))]
    members = []
    for number, given in enumerate(as_list(album, f"{role}s"), 1):  # type: ignore[arg-type]
        path = as_path(given) if isinstance(given, str | os.PathLike) else None
        if isinstance(given, Readable):  # threads cannot share it, and a pipe can be read only once
            given = read_file(given, MAX_FILE_BYTES)
        members.append(Member(given, str(path or f"{role} {number}"), path))
    return members


@dataclass(frozen=True)
class Workers:
    threads: int | None
    progress: Progress | None

    def map(self, stage: str, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
        for done, result in enumerate(in_threads(work, items, self.threads), 1):
            if self.progress:
                self.progress(stage, done, len(items))
            yield result


def naming(member: Member, error: StegoError) -> StegoError:
    """The same kind of error, which says which picture it is about and holds none of its pixels."""
    return type(error)(str(error) if member.name in str(error) else f"{member.name}: {error}")
