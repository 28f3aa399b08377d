"""The work of `stegokit embed`: one carrier, a carrier for each file in a folder, or an album."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from stegokit import api, archives
from stegokit.albums import splitting
from stegokit.albums.members import Workers
from stegokit.carriers.contract import Codec
from stegokit.carriers.results import Stego
from stegokit.carriers.spool import StegoPart
from stegokit.choice import Chooser
from stegokit.cli import folders, keys, streams
from stegokit.crypto.compression import MAX_MESSAGE_BYTES
from stegokit.crypto.keys import MAX_KEY_FILE_BYTES, Key
from stegokit.errors import InputError
from stegokit.media.files import (
    read_file,
    read_start,
    real_path,
    refuse_existing,
    refuse_folder_name,
    write_file,
)
from stegokit.media.folders import files_in
from stegokit.media.formats import Format, format_named, suffix_of
from stegokit.media.source import Source

ANY_COVER = Source(b"")  # stands in where only the options matter
_SIGNATURES: dict[Format, bytes] = {"jpeg": b"\xff\xd8\xff", "png": b"\x89PNG"}


@dataclass(frozen=True)
class Message:
    """A file, the entries of an archive, or else standard input."""

    path: Path | None
    entries: Sequence[tuple[str, Path]] = ()

    @property
    def files(self) -> list[Path]:
        return [self.path] if self.path else [path for _, path in self.entries]

    @property
    def is_piped(self) -> bool:
        return not self.files

    def read(self, key: Key) -> bytes:
        if not self.entries:
            keys.refuse_own_key(message := streams.read_input(self.path, MAX_MESSAGE_BYTES), key, self.path)
            return message
        for path in self.files:
            if path.is_file() and path.stat().st_size <= MAX_KEY_FILE_BYTES:
                keys.refuse_own_key(read_file(path, MAX_KEY_FILE_BYTES), key, path)
        return archives.pack_entries(self.entries)


class WrittenPart(NamedTuple):
    codec: Codec
    stego: StegoPart
    output: Path


@dataclass(frozen=True)
class Sender:
    chooser: Chooser
    key: Key
    options: Mapping[str, object]

    def hide(self, message: bytes, cover: Path | None) -> tuple[Codec, Format, Stego]:
        return api.choose_and_embed(self.chooser, message, self.key, cover, self.options)

    def jobs(self, message: Message, cover: Path | None, output: Path) -> Iterator[folders.Job]:
        """A carrier never takes its message's name, which may be a secret too."""
        messages = files_in(message.path, output) if message.path and message.path.is_dir() else []
        if cover is None:
            for number, path in enumerate(messages, 1):
                name = output / f"{number:04}{self._suffix(None)}"
                yield folders.Job({"message": path}, name, partial(self._file, path, None))
            return
        covers = files_in(cover, output) if cover.is_dir() else []
        if len(covers) < len(messages):
            raise InputError(f"There are {len(messages)} messages: give a folder with a cover for each.")
        named = zip(covers, folders.renamed(covers, cover, output, map(self._suffix, covers)), strict=True)
        if messages:
            folders.refuse_unlisted([*messages, *covers])
            for path, (photo, name) in zip(messages, named, strict=False):
                yield folders.Job({"message": path, "cover": photo}, name, partial(self._file, path, photo))
        else:
            data = message.read(self.key)
            for photo, name in named:
                yield folders.Job({"cover": photo}, name, partial(self._file, data, photo))

    def split(
        self,
        message: bytes,
        album: Path,
        output: Path,
        inputs: Sequence[Path],
        *,
        threads: int | None,
        force: bool,
    ) -> list[WrittenPart]:
        """Write the carriers only once all are made."""
        options = dict(self.options)
        quality = cast(int | None, options.pop("quality", None))
        with folders.progress_bars() as progress:
            workers = Workers(threads, progress)
            slots = splitting.plan(album, self.chooser, quality, workers, output)
            names = _album_names(slots, album, output)
            _refuse_shown(slots, inputs)
            _check_outputs(names, [*inputs, *files_in(album, output)], force)
            parts = splitting.embed_parts(slots, message, self.key, options, workers)
        for part, name in zip(parts, names, strict=True):
            write_file(name, part.to_bytes(), overwrite=force, make_folders=True)
        return list(map(WrittenPart, (slot.codec for slot in slots), parts, names))

    def _file(self, message: bytes | Path, cover: Path | None) -> bytes:
        data = Message(message).read(self.key) if isinstance(message, Path) else message
        _, format, stego = self.hide(data, cover)
        return stego.to_bytes(format)

    def _suffix(self, cover: Path | None) -> str:
        with suppress(InputError):  # an unreadable cover fails in its own job
            source = None if cover is None else Source.of(cover) if cover.is_file() else ANY_COVER
            return suffix_of(self.chooser.choose(source)[1])
        return cover.suffix if cover else ""


def _album_names(slots: Sequence[splitting.Slot], album: Path, output: Path) -> list[Path]:
    """A cover's own name, unless the carrier's format needs another extension."""
    covers = [Path(slot.cover.name) for slot in slots]
    suffixes = [_kept_suffix(cover, slot.format) for cover, slot in zip(covers, slots, strict=True)]
    renamed = folders.renamed(covers, album, output, suffixes)
    return [
        output / cover.relative_to(album) if suffix == cover.suffix else name
        for cover, suffix, name in zip(covers, suffixes, renamed, strict=True)
    ]


def _kept_suffix(cover: Path, format: Format) -> str:
    """The cover's own, such as `.JPEG` or `.jfif`, if that names the format or the cover is in it already."""
    named, signature = format_named(cover.suffix), _SIGNATURES.get(format)
    suits = named and suffix_of(named) == suffix_of(format)
    unchanged = signature and read_start(cover, len(signature)) == signature
    return cover.suffix if suits or unchanged else suffix_of(format)


def _refuse_shown(slots: Sequence[splitting.Slot], secrets: Sequence[Path]) -> None:
    hidden = set(map(real_path, secrets))
    for cover in (slot.cover.name for slot in slots):
        if real_path(cover) in hidden:
            raise InputError(f"{cover} is to be hidden, and as a cover it would show: move it elsewhere.")


def _check_outputs(names: Sequence[Path], inputs: Sequence[Path], force: bool) -> None:
    """Before the covers are embedded in, which can take minutes."""
    taken = set(map(real_path, inputs))
    for name in names:
        if real_path(name) in taken:
            raise folders.output_clash(name)
        taken.add(real_path(name))
        refuse_folder_name(name)
        refuse_existing(name, force)
        parent = next(filter(os.path.lexists, name.parents))
        if not (os.path.isdir(parent) and os.access(parent, os.W_OK)):
            raise InputError(f"Cannot write {name}: {parent} is not a writable folder.")
