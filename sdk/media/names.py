"""File names that are safe to create, and that mean the same on Linux, macOS and Windows."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from stegokit.errors import InputError

MAX_NAMES = 20_000  # files and folders
MAX_DEPTH = 100

_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 1024  # macOS has the lowest limit
_FAULTS_SHOWN = 5
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_BARRED_BY_WINDOWS = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ]\Z')


def check_names(names: Iterable[str], remedy: str) -> None:
    """Raise `InputError` that lists the faulty ones. Each is a relative path, and a folder's ends in `/`."""
    if faults := list(dict.fromkeys(_faults(names))):
        more = f"; and {len(faults) - _FAULTS_SHOWN:,} more" if len(faults) > _FAULTS_SHOWN else ""
        raise InputError(f"{'; '.join(faults[:_FAULTS_SHOWN])}{more}. {remedy}")


def check_count(names: int) -> None:
    if names > MAX_NAMES:
        raise InputError(f"The archive is past the limit of {MAX_NAMES:,} files and folders.")


def _faults(names: Iterable[str]) -> Iterator[str]:
    """Names are quoted with `repr`, so that a sender's control characters never reach a terminal."""
    # From each path, as a case-insensitive disk sees it, to its spelling and whether it is a folder.
    taken: dict[str, tuple[str, bool]] = {}
    for name in names:
        if fault := _path_fault(name.removesuffix("/")):
            yield f"{name[:200]!r} {fault}"
            continue
        parts, parent = name.removesuffix("/").split("/"), ""
        for depth, part in enumerate(parts, 1):
            path, is_folder = parent + part, depth < len(parts) or name.endswith("/")
            folded = parent + unicodedata.normalize("NFD", part.upper().casefold())
            if folded in taken and not (is_folder and taken[folded] == (path, True)):
                other = taken[folded][0]
                yield (
                    f"{path!r} occurs twice"
                    if other == path
                    else f"{other!r} and {path!r} collide on a case-insensitive disk"
                )
                break
            taken[folded], parent = (path, is_folder), path + "/"
        check_count(len(taken))  # a name's folders count too: a few deep names can ask for very many


def _path_fault(path: str) -> str | None:
    if path.count("/") >= MAX_DEPTH:
        return "is too deep"
    if len(path.encode(errors="replace")) > _MAX_PATH_BYTES:
        return "is too long"
    return next(filter(None, map(_part_fault, path.split("/"))), None)


def _part_fault(part: str) -> str | None:
    if part in ("", ".", ".."):
        return "would lie outside the folder"
    if re.search("[\ud800-\udfff]", part):
        return "is not valid Unicode"
    if _BARRED_BY_WINDOWS.search(part) or _DEVICE.fullmatch(part):
        return "is not allowed on Windows"
    return "is too long" if len(part.encode()) > _MAX_NAME_BYTES else None
