"""Named files and folders as one message: a standard ZIP archive."""

import io
import os
import stat
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from stegokit.crypto.compression import MAX_MESSAGE_BYTES, check_message
from stegokit.errors import InputError
from stegokit.media.files import PathName, as_path, read_file, real_path, refuse_existing, write_file
from stegokit.media.names import MAX_DEPTH, MAX_NAMES, check_count, check_names

MAX_UNPACKED_BYTES = 256 * 2**20

_COMMENT = b"stegokit"  # tells a packed message from a user's own ZIP file or Word document
_ENTRY_SIGNATURE = b"PK\1\2"


def pack(paths: PathName | Iterable[PathName]) -> bytes:
    """Return files and folders as a ZIP archive to embed, with their names and times of modification.

    Args:
        paths: Each is stored under its last name, without the folders above it. Links are followed.

    Raises:
        InputError: A file cannot be read, a name would not unpack everywhere, or a limit is passed.

    Example:
        >>> stegokit.embed(b"hi", key, photo).save("note.png")
        >>> [path.name for path in stegokit.unpack(stegokit.pack(["note.png"]), "found")]
        ['note.png']
    """
    return pack_entries(list_entries(paths))


def list_entries(paths: PathName | Iterable[PathName]) -> list[tuple[str, Path]]:
    """Each file and folder with its name in the archive. Reads no file, so a refusal is quick."""
    roots = [paths] if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable) else paths
    # `abspath` gives "." its name and, unlike `resolve`, leaves a link its own.
    walks = (_walk(path, Path(os.path.abspath(path)).name) for path in map(as_path, roots))  # noqa: PTH100
    with _as_input_error("Cannot read"):
        entries = list(islice((entry for walk in walks for entry in walk), MAX_NAMES + 1))
        size = sum(path.stat().st_size for name, path in entries if not name.endswith("/"))
    if not entries:
        raise InputError("There is nothing to pack: name a file or folder.")
    check_count(len(entries))
    _check_size(size, MAX_MESSAGE_BYTES)
    check_names((name for name, _ in entries), "Rename, so that the archive unpacks on every system.")
    return entries


def pack_entries(entries: Iterable[tuple[str, Path]]) -> bytes:
    # Entries are stored, because the message is compressed as a whole, which also shortens the headers.
    with _as_input_error("Cannot read"), zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.comment = _COMMENT
        for name, path in entries:
            entry = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
            archive.writestr(entry, b"" if entry.is_dir() else read_file(path, MAX_MESSAGE_BYTES))
    return check_message(file.getvalue())


def is_packed(message: bytes) -> bool:
    return message.startswith(b"PK") and message.endswith(_COMMENT)


def unpack(data: bytes, folder: PathName, *, overwrite: bool = False) -> list[Path]:
    """Restore a ZIP archive into a folder, and return the files written, which only their owner can read.

    Everything is checked before anything is written. Nothing goes outside the folder, and no link is made
    or followed inside it.

    Args:
        data: The message.
        folder: Is made if it does not exist.
        overwrite: Replace files that exist.

    Raises:
        InputError: The message is no sound ZIP archive, a name is unsafe or taken, or a limit is passed.

    Example:
        >>> key.save("my.key")
        >>> stegokit.unpack(stegokit.pack("my.key"), "found")[0].as_posix()
        'found/my.key'
    """
    return unpack_keeping_inputs(data, folder, (), overwrite=overwrite)


def unpack_keeping_inputs(
    data: bytes, folder: PathName, inputs: Iterable[Path], *, overwrite: bool
) -> list[Path]:
    """Like `unpack`, but never replaces one of `inputs`, even with `overwrite`."""
    root, archive = as_path(folder), _open(check_message(data))
    entries = [(name, entry) for entry in archive.infolist() if (name := _name_of(entry))]
    _check_size(sum(entry.file_size for _, entry in entries), MAX_UNPACKED_BYTES)
    check_names((name for name, _ in entries), "Extract the message without unpacking, and use a ZIP tool.")
    kept = {*map(_identity, inputs)} - {None}
    for name, entry in entries:
        _check_entry(archive, entry)
        _check_place(root, name, overwrite)
        if _identity(root / name) in kept:
            raise InputError(f"{root / name} is also an input: unpack into another folder.")
    with _as_input_error("Cannot write"):
        root.mkdir(parents=True, exist_ok=True)
        for name, entry in entries:
            _restore(archive, entry, root / name, name.endswith("/"), overwrite)
    return [root / name for name, _ in entries if not name.endswith("/")]


def _walk(path: Path, name: str, above: tuple[Path, ...] = ()) -> Iterator[tuple[str, Path]]:
    mode = path.stat().st_mode
    if stat.S_ISREG(mode):
        yield name, path
    elif not stat.S_ISDIR(mode):
        raise InputError(f"{path} is neither a regular file nor a folder.")
    elif real_path(path) in above:
        raise InputError(f"{path} links to a folder that holds it.")
    elif len(above) < MAX_DEPTH and (children := sorted(path.iterdir())):  # `check_names` refuses deeper
        above = (*above, real_path(path))
        for child in children:
            yield from _walk(child, f"{name}/{child.name}", above)
    else:
        yield f"{name}/", path  # only an empty folder needs an entry of its own


class _CountedFile(io.BytesIO):
    """`zipfile` reads the whole list of entries at once, and parsing millions would take gigabytes."""

    counting = True

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if self.counting:
            check_count(data.count(_ENTRY_SIGNATURE))
        return data


def _open(data: bytes) -> zipfile.ZipFile:
    with _damage_reported("This message is not a ZIP archive, so it cannot be unpacked"):
        archive = zipfile.ZipFile(file := _CountedFile(data))
        # `zipfile` also opens a ZIP file near the end of, say, a tar archive, and would drop all the rest.
        if not data.startswith(b"PK") or min((each.header_offset for each in archive.infolist()), default=0):
            raise zipfile.BadZipFile("it only contains one")
    file.counting = False
    return archive


def _name_of(entry: zipfile.ZipInfo) -> str:
    """Some Windows tools separate with backslashes, and some others begin every name with `./`."""
    return entry.filename.replace("\\", "/").removeprefix("./")


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise InputError(f"The files are {size:,} bytes, which is past the limit of {most_bytes:,}.")


def _check_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> None:
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise InputError(f"{entry.filename!r} is a link or a device, and stegokit makes neither.")
    # `zipfile` does not bound what the other methods inflate to.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{entry.filename!r} is compressed by a method other than DEFLATE: use a ZIP tool.")
    with _damage_reported(f"Cannot unpack {entry.filename!r}"):
        _read(archive, entry)


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)  # a plain `read` would inflate past the stated size


def _check_place(root: Path, name: str, overwrite: bool) -> None:
    path, parts = root, name.split("/")
    for part in parts:
        if os.path.lexists(path) and not os.path.isdir(path):
            raise InputError(f"{path} is not a folder.")
        if part and os.path.islink(path := path / part):  # noqa: PTH114
            raise InputError(f"{path} is a link, which might lead out of the folder: unpack elsewhere.")
    if parts[-1] and os.path.lexists(path):
        if not os.path.isfile(path):
            raise InputError(f"{path} is not a regular file.")
        refuse_existing(path, overwrite)


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _restore(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, path: Path, is_folder: bool, overwrite: bool
) -> None:
    if is_folder:
        path.mkdir(parents=True, exist_ok=True)
        return
    write_file(path, _read(archive, entry), overwrite=overwrite, private=True, make_folders=True)
    with suppress(OSError, OverflowError):  # not every disk keeps times
        os.utime(path, (modified := time.mktime((*entry.date_time, 0, 0, -1)), modified))


@contextmanager
def _damage_reported(lead: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError, ValueError) as error:
        raise InputError(f"{lead}: {error}.") from error


@contextmanager
def _as_input_error(lead: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{lead} {error.filename}: {error.strerror}.") from error
