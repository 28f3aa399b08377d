"""The pictures of an album, and working through them on threads."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard, TypeVar

import numpy as np

from stegokit.carriers.contract import as_list
from stegokit.errors import InputError, StegoError
from stegokit.media.files import PathName, Readable, as_path, read_file
from stegokit.media.folders import files_in, require_file
from stegokit.media.pictures import MAX_FILE_BYTES
from stegokit.media.source import ImageSource, Source
from stegokit.parallel import in_threads

Album = PathName | Iterable[ImageSource]  # a folder, or a list of pictures and folders
Progress = Callable[[str, int, int], object]  # is given the stage, the pictures done, and their number

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Member:
    """A cover or carrier. It is decoded afresh for each use, so that no album is ever in memory."""

    given: ImageSource
    name: str
    path: Path | None = None
    from_folder: bool = False

    def open(self) -> Source:
        if self.path and os.path.lexists(self.path):
            require_file(self.path)
        return Source.of(self.given)

    def add_name_to(self, error: StegoError) -> StegoError:
        """A new error of the same kind, without the traceback, which holds whole pictures."""
        return type(error)(str(error) if self.name in str(error) else f"{self.name}: {error}")


def is_folder(album: object) -> TypeGuard[PathName]:
    return isinstance(album, str | os.PathLike) and os.path.isdir(as_path(album))


def members_of(album: Album, role: str, output: Path | None = None) -> list[Member]:
    """`role` is `cover` or `carrier`, and names those that have no path. The `output` folder is skipped."""
    if isinstance(album, str | os.PathLike):
        if not is_folder(album):
            raise InputError(f"{album} is not a folder: give a folder, or a list of {role}s.")
        return [Member(path, str(path), path, from_folder=True) for path in files_in(Path(album), output)]
    if isinstance(album, np.ndarray) and album.ndim < 4:  # each row would pass for a grey picture
        raise InputError(f"The {role}s must be a list, not one array.")
    members = []
    for number, given in enumerate(as_list(album, f"{role}s"), 1):
        if is_folder(given):
            members += members_of(given, role, output)
        elif isinstance(given, str | os.PathLike):
            members.append(Member(path := as_path(given), str(path), path))
        elif isinstance(given, Readable):  # threads cannot share it, and a pipe can be read only once
            members.append(Member(read_file(given, MAX_FILE_BYTES), f"{role} {number}"))
        else:
            members.append(Member(given, f"{role} {number}"))
    if not members:
        raise InputError(f"There are no {role}s.")
    return members


@dataclass(frozen=True)
class Workers:
    threads: int | None
    progress: Progress | None

    def __post_init__(self) -> None:
        if not (self.progress is None or callable(self.progress)):
            raise InputError("progress must be a function of a stage, the pictures done and their number.")

    def map(self, stage: str, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
        for done, result in enumerate(in_threads(work, items, self.threads), 1):
            if self.progress:
                self.progress(stage, done, len(items))
            yield result
