"""The files of a folder that is given as input."""

import os
from pathlib import Path

from stegokit.errors import InputError
from stegokit.media.files import real_path

_HIDDEN_BY_WINDOWS = ("thumbs.db", "desktop.ini")


def files_in(folder: Path, output: Path | None = None) -> list[Path]:
    """At any depth and in order of name, apart from hidden files, links to folders and an output folder.

    A broken link or unreadable subfolder is listed too, so that it fails in its own job and is reported.
    """
    found: list[Path] = []
    results = output and real_path(output)
    for parent, subfolders, names in os.walk(
        folder, onerror=lambda error: found.append(Path(error.filename))
    ):
        subfolders[:] = [
            name for name in subfolders if not _is_hidden(name) and real_path(Path(parent, name)) != results
        ]
        found.extend(Path(parent, name) for name in names if not _is_hidden(name))
    if not found or found == [folder]:
        raise InputError(f"{folder} holds no files that can be read.")
    return sorted(found)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _HIDDEN_BY_WINDOWS


def require_file(path: Path) -> None:
    """Reading a pipe or a device that lies in a folder might never end."""
    if not os.path.isfile(path):
        cause = "an unreadable folder" if os.path.isdir(path) else "a broken link, or not a regular file"
        raise InputError(f"Cannot read {path}: it is {cause}.")
