"""The files of a folder of training data."""

from collections.abc import Iterator
from pathlib import Path

from stegokit.errors import InputError


def files_under(folder: Path) -> list[Path]:
    """At any depth and in order of name. Links are followed, unless they lead in a circle.

    An unreadable subfolder raises `InputError`. A broken link is listed, so that reading it reports it.
    """
    try:
        return sorted(_walk(folder, frozenset()))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if folder.resolve() not in above:
        for path in folder.iterdir():
            yield from _walk(path, above | {folder.resolve()}) if path.is_dir() else [path]
