from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from stegokit import api
from stegokit.carriers.contract import Codec
from stegokit.carriers.results import Stego
from stegokit.cli import carriers, folders, keys, options, streams
from stegokit.crypto.compression import MAX_MESSAGE_BYTES
from stegokit.crypto.keys import Key, require_sending_key
from stegokit.errors import InputError
from stegokit.media.formats import Format, format_named, suffix_of
from stegokit.media.source import Source

_read_message = partial(streams.read_input, limit=MAX_MESSAGE_BYTES)
_ANY_COVER = Source(b"")  # stands in where only the options matter
_Chooser = Callable[[Path | Source | None], tuple[Codec, Format]]


@click.command(cls=carriers.CarrierCommand)
@keys.key_file
@keys.salt
@click.option(
    "--input",
    "-i",
    "message",
    type=options.PATH,
    callback=streams.dash_as_none,
    help="The message, or a folder of them.  [default: standard input]",
)
@streams.output
@carriers.cover
@carriers.model
@carriers.file_format
@carriers.robust
@carriers.quality
@click.option("--keep-metadata", flag_value=True, default=None, help="Keep the cover's EXIF and XMP.")
@click.option("--compress/--no-compress", default=None, help="Compress the message.  [default: yes]")
@click.option(
    "--check-cover/--no-check-cover",
    default=None,
    help="Look for an old message in the cover.  [default: yes]",
)
@options.engine
@options.threads
@options.force
@options.as_json
def embed(
    key_path: Path | None,
    salt: str | None,
    message: Path | None,
    output: str | None,
    cover: Path | None,
    model: str | None,
    format: str | None,
    robust: bool,
    engine: str,
    threads: int | None,
    force: bool,
    as_json: bool,
    **choices: object,
) -> int:
    """Hide a message, with the model that suits the output's format.

    A folder of covers takes the message in each. A folder of messages takes a cover each, in order of name.
    """
    choices = api.given(**choices)
    if any(path and path.is_dir() for path in (message, cover)):
        streams.check_standard_input(message, key_path, cover)
        folder, choose = (
            folders.require_folder(output),
            carriers.chooser(model, format, robust, engine, threads),
        )
        if model or format or cover is None:
            choose(cover and _ANY_COVER)[0].check_options({*choices, *api.given(cover=cover)})
        sender = _Sender(choose, _sending_key(key_path, salt), choices)
        jobs = list(_jobs(sender, message, cover, folder))
        results = folders.run_all(jobs, [key_path, message], threads=threads, force=force, private=False)
        return folders.report(results, as_json)

    folders.refuse_for_one_file(json=as_json)
    file = streams.check_files(output, force, message, key_path, cover, model=model)
    choose = carriers.chooser(model, _format_of(file, format), robust, engine, threads)
    source = None if cover is None else Source.of(cover)
    codec, chosen = choose(source)
    codec.check_options({*choices, *api.given(cover=cover)})  # before a passphrase is asked for
    stego = _Sender(choose, _sending_key(key_path, salt), choices).hide(_read_message(message), source)
    streams.write_output(file, stego.to_bytes(chosen), force)
    click.echo(_summary(stego, codec, chosen), err=True)
    return 0


@dataclass(frozen=True)
class _Sender:
    choose: _Chooser
    key: Key
    options: Mapping[str, object]

    def hide(self, message: bytes, cover: Source | None) -> Stego:
        keys.refuse_own_key(message, self.key)
        return api.embed_as(*self.choose(cover), message, self.key, cover, self.options)

    def file(self, message: bytes | Path, cover: Path | None) -> bytes:
        source = None if cover is None else Source.of(cover)
        stego = self.hide(_read_message(message) if isinstance(message, Path) else message, source)
        return stego.to_bytes(self.choose(source)[1])

    def suffix(self, cover: Path | None) -> str:
        with suppress(InputError):  # an unreadable cover fails in its own job
            return suffix_of(self.choose(cover if cover is None or cover.is_file() else _ANY_COVER)[1])
        return ""


def _sending_key(path: Path | None, salt: str | None) -> Key:
    (key,) = keys.read_keys([path] if path else [], salt, confirm=True)
    require_sending_key(key)
    return key


def _format_of(output: Path | None, format: str | None) -> str | None:
    """From --format or the output's extension, which must not name two formats."""
    if output is None or (streams.is_device(output) and not output.suffix):
        return format
    if format is None:
        return output.suffix
    named, by_suffix = format_named(format), format_named(output.suffix)
    if named and by_suffix and suffix_of(named) != suffix_of(by_suffix):
        raise click.UsageError(f"--format {format} does not match the name {output}.")
    return format


def _summary(stego: Stego, codec: Codec, format: Format) -> str:
    fill = stego.diagnostics.fill
    fullness = "" if fill is None else f", {fill:.0%} full" if fill >= 0.01 else ", under 1% full"
    fragile = codec.spec.reads != "text" and not codec.spec.is_robust
    advice = (
        " Recompression, as by chat apps, erases the message unless --robust is given." if fragile else ""
    )
    return f"Wrote {format.upper()} with {stego.model}{fullness}.{advice} {stego.diagnostics.caution}".strip()


def _jobs(sender: _Sender, message: Path | None, cover: Path | None, output: Path) -> Iterator[folders.Job]:
    """A carrier never takes its message's name, which may be a secret too."""
    messages = folders.files_in(message, output) if message and message.is_dir() else []
    if cover is None:
        for number, path in enumerate(messages, 1):
            name = output / f"{number:04}{sender.suffix(None)}"
            yield folders.Job({"message": path}, name, partial(sender.file, path, None))
        return
    covers = folders.files_in(cover, output) if cover.is_dir() else []
    if len(covers) < len(messages):
        raise InputError(f"There are {len(messages)} messages: give a folder with a cover for each.")
    named = zip(covers, folders.renamed(covers, cover, output, map(sender.suffix, covers)), strict=True)
    if messages:
        folders.refuse_unlisted([*messages, *covers])
        for path, (photo, name) in zip(messages, named, strict=False):
            yield folders.Job({"message": path, "cover": photo}, name, partial(sender.file, path, photo))
    else:
        data = _read_message(message)
        for photo, name in named:
            yield folders.Job({"cover": photo}, name, partial(sender.file, data, photo))
