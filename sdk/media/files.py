"""Reading files, and writing them so that no half-written one ever bears the final name."""

import io
import os
import re
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, runtime_checkable

from stegokit.errors import InputError
from stegokit.runtime.bundle import bundle_entries

PathName = str | os.PathLike[str]
KEY_LIKE = re.compile(r"STEGOKIT-KEY-\d+-[0-9a-f]{16}", re.IGNORECASE)


@runtime_checkable
class Readable(Protocol):
    def read(self, size: int, /) -> bytes | str: ...


@runtime_checkable
class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


def as_path(path: PathName) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"Expected the name of a file or folder, not this {type(path).__name__}.")
    if KEY_LIKE.search(os.fspath(path)):  # later errors would repeat it
        raise InputError(
            "A key was given in place of a file's name: save it to a file, or use Key.from_text."
        )
    return Path(path)


def real_path(path: PathName) -> Path:
    """With links followed. Unlike `Path.resolve`, it does not raise for a loop of them."""
    return Path(os.path.realpath(as_path(path)))


def read_file(source: PathName | Readable, limit: int) -> bytes:
    """The whole file. An open one is rewound first, if it can be, and is left open."""
    if isinstance(source, Readable):
        with suppress(AttributeError, OSError, ValueError):
            source.seek(0)  # type: ignore[attr-defined]
        return read_limited(source, limit, "The file")
    with _reading(source), as_path(source).open("rb") as file:
        _check_length(os.fstat(file.fileno()).st_size, limit, str(source))
        return read_limited(file, limit, str(source))


def read_start(path: Path, size: int) -> bytes:
    with _reading(path), path.open("rb") as file:
        return file.read(size)


def read_limited(file: Readable, limit: int, name: str) -> bytes:
    # In pieces, because one large read would reserve the whole limit at once.
    data = io.BytesIO()
    with _reading(name):
        while piece := file.read(2**20):
            data.write(piece.encode() if isinstance(piece, str) else piece)
            _check_length(data.tell(), limit, name)
    return data.getvalue()


@contextmanager
def _reading(name: PathName) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"{name} is not text in its encoding: open it in binary mode.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def _check_length(length: int, limit: int, name: str) -> None:
    if length > limit:
        raise InputError(f"{name} is larger than the limit of {limit:,} bytes.")


def refuse_existing(path: PathName, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(path):
        raise _exists(path)


def _exists(path: PathName) -> InputError:
    return InputError(f"{path} exists: choose another name, or pass overwrite=True (--force).")


def refuse_folder_name(path: PathName) -> None:
    if os.path.split(path)[1] in ("", ".", "..") or os.path.isdir(path):
        raise InputError(f"{path} names a folder, and the output is one file: add the file's name.")


def write_file(
    path: PathName | Writable,
    data: bytes,
    *,
    overwrite: bool = False,
    private: bool = False,
    make_folders: bool = False,
) -> None:
    """Write all of `data` or nothing, to a name or an open file. A private file is its owner's alone."""
    if isinstance(path, Writable):
        write_stream(path, data)
        return
    target = real_path(path)
    refuse_folder_name(path)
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
        if overwrite:
            draft.replace(target)
        elif not _link_if_new(draft, target):
            raise _exists(path)


def write_stream(file: Writable, data: bytes) -> None:
    try:
        if isinstance(file, io.TextIOBase):
            file.write(data.decode())
            return
        rest = data
        while rest:  # an unbuffered file may take only a part
            rest = rest[taken:] if isinstance(taken := file.write(rest), int) else b""
    except UnicodeError as error:
        raise InputError("This is not text: open the file in binary mode.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write the output: {getattr(error, 'strerror', None) or error}.") from error


def _link_if_new(draft: Path, target: Path) -> bool:
    """Give the draft its name in one step that fails if the name is taken, so only one writer can win."""
    try:
        try:
            os.link(draft, target)
        except FileExistsError:
            raise
        except OSError:  # FAT and some network disks have no hard links: claim the name, then fill it
            target.touch(exist_ok=False)
            draft.replace(target)
    except FileExistsError:
        return False
    return True


@contextmanager
def write_folder(
    path: PathName, *, overwrite: bool = False, ours: Callable[[Path], Collection[str]] = bundle_entries
) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` if the block succeeds.

    An earlier folder is replaced only if it holds nothing but what `ours` says that we wrote there.
    """
    target = real_path(path)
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
            if overwrite and target.exists():
                target.rename(replaced)
            elif target.exists():
                target.rmdir()  # fails if another writer has filled it since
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
