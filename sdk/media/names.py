"""File names that are safe to create, and that mean the same on Linux, macOS and Windows."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from stegokit.errors import InputError

_LONGEST_NAME = 255  # bytes
_DEEPEST = 100  # folders
_FAULTS_SHOWN = 5
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_BARRED_BY_WINDOWS = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ]\Z')


def check_names(names: Iterable[str], remedy: str) -> None:
    """Raise `InputError` that lists the faulty ones. Each is a relative path, and a folder's ends in `/`."""
    if faults := list(dict.fromkeys(_faults(names))):
        more = f"; and {len(faults) - _FAULTS_SHOWN:,} more" if len(faults) > _FAULTS_SHOWN else ""
        raise InputError(f"{'; '.join(faults[:_FAULTS_SHOWN])}{more}. {remedy}")


def _faults(names: Iterable[str]) -> Iterator[str]:
    """Names are quoted with `repr`, so that a sender's control characters never reach a terminal."""
    taken: dict[
        tuple[str, str], tuple[str, bool]
    ] = {}  # by parent and folded name: the path, and if a folder
    for name in names:
        parts = name.removesuffix("/").split("/")
        if fault := next(filter(None, map(_fault, parts)), "is too deep" if len(parts) > _DEEPEST else None):
            yield f"{name[:200]!r} {fault}"
            continue
        parent = ""
        for depth, part in enumerate(parts, 1):
            path, is_folder = parent + part, depth < len(parts) or name.endswith("/")
            slot = parent, unicodedata.normalize("NFD", part.upper().casefold())
            if slot in taken and not (is_folder and taken[slot] == (path, True)):
                other = taken[slot][0]
                yield (
                    f"{path!r} occurs twice"
                    if other == path
                    else f"{other!r} and {path!r} collide on a case-insensitive disk"
                )
                break
            taken[slot], parent = (path, is_folder), path + "/"


def _fault(part: str) -> str | None:
    if part in ("", ".", ".."):
        return "would lie outside the folder"
    if re.search("[\ud800-\udfff]", part):
        return "is not valid Unicode"
    if _BARRED_BY_WINDOWS.search(part) or _DEVICE.fullmatch(part):
        return "is not allowed on Windows"
    return "is too long" if len(part.encode()) > _LONGEST_NAME else None
