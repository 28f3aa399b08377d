"""Finished carriers kept in one temporary file, so that an album of them takes little memory."""

import io
import mmap
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from stegokit.carriers.results import Diagnostics, Stego, StegoImage
from stegokit.errors import InputError
from stegokit.media.formats import LOSSLESS_FORMATS, Format, Output, check_format
from stegokit.media.pictures import Picture
from stegokit.media.source import Source
from stegokit.runtime.forking import ForkSafeLock


class Spool:
    """The file has no name, and goes when the last carrier in it does."""

    def __init__(self) -> None:
        self._file, self._lock = TemporaryFile(), ForkSafeLock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, data: bytes) -> Callable[[], bytes]:
        """Store the data, and return what reads it back."""
        try:
            with self._lock:
                start = self._file.seek(-self._file.tell() % mmap.ALLOCATIONGRANULARITY, io.SEEK_CUR)
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep the carriers in the temporary folder: {error.strerror}."
            ) from error
        return partial(self._read, start, len(data))

    def _read(self, start: int, size: int) -> bytes:
        # A mapping needs no position in the file, which threads and forked workers would share.
        with mmap.mmap(self._file.fileno(), size, offset=start, access=mmap.ACCESS_READ) as mapped:
            return mapped[:]


class StegoPart(StegoImage):
    """One carrier of an album. `cover` is its cover's path, if that had one."""

    def __init__(
        self,
        read: Callable[[], bytes],
        model: str,
        format: Format,
        diagnostics: Diagnostics,
        cover: Path | None,
    ) -> None:
        Stego.__init__(self, model, format, diagnostics)
        self._read, self.cover = read, cover

    @property
    def picture(self) -> Picture:
        return self.as_source().picture

    def as_source(self) -> Source:
        return Source(self._read())

    def to_bytes(self, format: str | None = None, *, quality: int | None = None) -> bytes:
        writable = LOSSLESS_FORMATS if self.format in LOSSLESS_FORMATS else (self.format,)
        if quality is not None:
            raise InputError("An album's files are already made: give quality= to embed_split.")
        if format is None or check_format(format, writable) == self.format:
            return self._read()
        # The file holds only the metadata that the sender chose to keep.
        return StegoImage(self.picture, self.model, Output(keep_metadata=True)).to_bytes(format)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_read": partial(bytes, self._read())}
