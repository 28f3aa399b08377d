"""The cache of plans and kernel timings. All of it can be rebuilt, so a failure here is never an error."""

import hashlib
import json
import logging
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

_log = logging.getLogger(__name__)
_MAX_BYTES = 2**30
_GRACE_SECONDS = 3600  # files used this recently are never deleted, so a larger model is not built every time


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def cache_path(*key: object) -> Path:
    return _root() / digest(*key)[:32]


def _root() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111, never raises
    return Path(user_cache, "stegokit", "tensorrt")


def read_cached(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def write_cached(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        _log.warning("Cannot keep TensorRT's work for next time: set XDG_CACHE_HOME. %s", error)
        with suppress(OSError):
            draft.unlink()
    _prune()


def mark_used(*paths: Path) -> None:
    with suppress(OSError):
        for path in paths:
            os.utime(path)


def _prune() -> None:
    """Delete the least recently used files until the rest fit in `_MAX_BYTES`."""
    files = []
    for folder, _, names in os.walk(_root()):
        for path in (Path(folder, name) for name in names):
            with suppress(OSError):  # another process may be pruning too
                status = path.lstat()
                files.append((status.st_mtime, status.st_size, path))
    total = 0
    for used, size, path in sorted(files, reverse=True):
        total += size
        if total > _MAX_BYTES and used < time.time() - _GRACE_SECONDS:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()  # only if that emptied it
