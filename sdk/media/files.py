"""Reading files, and writing them so that no half-written one ever bears the final name."""

import io
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from stegokit.errors import InputError
from stegokit.runtime.bundle import bundle_entries

PathName = str | os.PathLike[str]


def as_path(path: PathName) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"Expected the name of a file or folder, not this {type(path).__name__}.")
    return Path(path)


def read_file(path: PathName, limit: int) -> bytes:
    try:
        with as_path(path).open("rb") as file:
            _check_length(os.fstat(file.fileno()).st_size, limit, str(path))
            return read_limited(file, limit, str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_limited(file: BinaryIO, limit: int, name: str) -> bytes:
    # In pieces, because one large read would reserve the whole limit at once.
    data = io.BytesIO()
    while piece := file.read(2**20):
        data.write(piece)
        _check_length(data.tell(), limit, name)
    return data.getvalue()


def _check_length(length: int, limit: int, name: str) -> None:
    if length > limit:
        raise InputError(f"{name} is larger than the limit of {limit:,} bytes.")


def refuse_existing(path: PathName, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(path):
        raise InputError(f"{path} exists: choose another name, or pass overwrite=True (--force).")


def write_file(
    path: PathName, data: bytes, *, overwrite: bool = False, private: bool = False, make_folders: bool = False
) -> None:
    """Write all of `data` or nothing. A private file is readable by its owner alone."""
    target = Path(os.path.realpath(as_path(path)))
    refuse_existing(path, overwrite)
    with _draft_of(target) as draft:
        if target.exists() and not target.is_file():
            raise InputError(f"{path} is not a regular file.")
        if make_folders:
            target.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o600 if private else 0o666
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if not private and target.exists():
            shutil.copymode(target, draft)
        refuse_existing(path, overwrite)
        draft.replace(target)


@contextmanager
def write_folder(
    path: PathName, *, overwrite: bool = False, ours: Callable[[Path], Collection[str]] = bundle_entries
) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` if the block succeeds.

    An earlier folder is replaced only if it holds nothing but what `ours` says that we wrote there.
    """
    target = Path(os.path.realpath(as_path(path)))
    if target == Path.cwd():
        raise InputError("The output folder cannot be the current one: name a new folder.")

    def check_replaceable() -> None:
        if os.path.lexists(target) and not target.is_dir():
            raise InputError(f"{path} is not a folder.")
        if os.path.lexists(target) and (entries := {entry.name for entry in target.iterdir()}):
            if foreign := entries.difference(ours(target)):
                raise InputError(
                    f"{path} holds {min(foreign)}, so it will not be replaced: choose another folder."
                )
            refuse_existing(path, overwrite)

    with _draft_of(target) as draft, _draft_of(target) as replaced:
        check_replaceable()
        draft.mkdir(parents=True)
        yield draft
        check_replaceable()  # the block may have run for minutes
        try:
            if target.exists():
                target.rename(replaced)
            draft.rename(target)
        finally:
            if replaced.exists() and not target.exists():
                replaced.rename(target)


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        yield draft
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()
