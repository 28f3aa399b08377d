from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from stegokit import api, archives
from stegokit.carriers.contract import Codec
from stegokit.carriers.cover import CoverCodec
from stegokit.carriers.results import Stego
from stegokit.cli import carriers, folders, keys, options, reports, streams
from stegokit.cli.sender import ANY_COVER, Message, Sender, WrittenPart
from stegokit.crypto.keys import require_sending_key
from stegokit.media.formats import Format, format_named, suffix_of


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
@click.option(
    "--add",
    "-a",
    "added",
    type=options.PATH,
    multiple=True,
    help="A file or folder to hide with its name; repeat for more.",
)
@streams.output
@carriers.cover
@click.option("--split", is_flag=True, help="Spread the one message over a folder of covers.")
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
    added: tuple[Path, ...],
    output: str | None,
    cover: Path | None,
    split: bool,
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

    A folder of covers takes the message in each, or with --split a part of it in each. A folder of messages
    takes a cover each, in order of name.
    """
    if added and message:
        raise click.UsageError("Give --input or --add, not both.")
    if split and not (cover and cover.is_dir() and not (message and message.is_dir())):
        raise click.UsageError(
            "--split takes a folder as --cover, and one message: give a folder with --add."
        )
    source = Message(message, archives.list_entries(added) if added else [])
    inputs = [path for path in (key_path, *source.files) if path]
    streams.check_standard_input(source.is_piped, key_path, cover, message)

    def prepare_sender(format: str | None) -> Sender:
        """Whatever can be refused is refused before a passphrase is asked for."""
        chooser, given = carriers.chooser(model, format, robust, engine, threads), api.given(**choices)
        if model or format or not cover:  # otherwise the cover decides the model
            codec, _ = chooser.choose(ANY_COVER if cover else None)
            codec.check_options([*given, "cover"] if cover else given)
        (key,) = keys.read_keys([key_path] if key_path else [], salt, confirm=True)
        require_sending_key(key)
        return Sender(chooser, key, given)

    if not any(path and path.is_dir() for path in (message, cover)):
        folders.refuse_options("one file", json=as_json)
        file = streams.check_output(output, force, [*inputs, cover], model)
        sender = prepare_sender(_format_of(file, format))
        codec, chosen, stego = sender.hide(source.read(sender.key), cover)
        streams.write_output(file, stego.to_bytes(chosen), force)
        click.echo(_summary(stego, codec, chosen), err=True)
        return 0

    folder, sender = folders.require_folder(output), prepare_sender(format)
    if split and cover:
        album = sender.split(source.read(sender.key), cover, folder, inputs, threads=threads, force=force)
        _report_album(album, as_json)
        return 0
    jobs = list(sender.jobs(source, cover, folder))
    return folders.report(folders.run_all(jobs, inputs, threads=threads, force=force, private=False), as_json)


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
    advice = _recompression_advice(codec)
    return f"Wrote {format.upper()} with {stego.model}{fullness}.{advice} {stego.diagnostics.caution}".strip()


def _report_album(album: Sequence[WrittenPart], as_json: bool) -> None:
    rows = [
        {
            "cover": str(stego.cover),
            "output": str(output),
            "model": stego.model,
            "fill": stego.diagnostics.fill,
        }
        for _, stego, output in album
    ]
    reports.report(rows, as_json)
    advice = max(_recompression_advice(part.codec) for part in album)
    click.echo(f"The receiver needs every carrier, and --join.{advice}", err=True)
    for caution, count in Counter(part.stego.diagnostics.caution for part in album).items():
        if caution:
            click.echo(f"For {count:,} of {len(album):,}: {caution}", err=True)


def _recompression_advice(codec: Codec) -> str:
    if codec.spec.reads == "text" or codec.spec.is_robust:
        return ""
    remedy = " unless --robust is given" if isinstance(codec, CoverCodec) else ""
    return f" Recompression, as by chat apps, erases the message{remedy}."
