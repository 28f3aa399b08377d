from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

from stegokit.carriers.results import check_format, check_text_format
from stegokit.cli import carriers, folders, keys, options, streams
from stegokit.crypto.compression import MAX_MESSAGE_BYTES
from stegokit.errors import InputError
from stegokit.registry import load

_read_message = partial(streams.read_input, limit=MAX_MESSAGE_BYTES)


@click.command()
@keys.key_file
@click.option(
    "--input",
    "-i",
    "source",
    type=options.PATH,
    callback=streams.dash_as_none,
    help="The message, or a folder of them.  [default: standard input]",
)
@streams.output
@carriers.cover
@carriers.model
@options.size
@click.option("--like", help="A sentence for text-vae to resemble.")
@click.option("--prompt", help="How a causal model's text begins.")
@click.option("--coder", type=click.Choice(["race", "greedy"]), help="For text.  [default: race]")
@click.option("--min-p", type=float, help="For text: higher is plainer and longer.")
@click.option(
    "--format", "kind", metavar="EXT", help="Of the carriers in a folder.  [default: the model's usual]"
)
@options.engine
@options.threads
@options.force
@options.as_json
def embed(
    key_path: Path | None,
    source: Path | None,
    output: Path | None,
    cover: Path | None,
    model: str | None,
    kind: str | None,
    engine: str,
    threads: int | None,
    force: bool,
    as_json: bool,
    **choices: object,
) -> int:
    """Hide a message. With a cover, a .jpg or .webp output picks clpstnet-robust.

    A folder of covers takes the message in each. A folder of messages takes a cover each, in order of name.
    """
    many = any(path and path.is_dir() for path in (source, cover))
    if many:
        streams.check_standard_input(source, key_path, cover)
        output, suffix = folders.require_folder(output), kind and "." + kind.removeprefix(".")
    else:
        folders.refuse_for_one_file(json=as_json, format=kind)
        streams.check_files(output, force, source, key_path, cover, model=model)
        suffix = output.suffix if output else None
    codec = load(model or carriers.model_for(cover, suffix or ".png"), engine=engine, threads=threads)
    arguments = carriers.arguments_for(codec.embed, codec.name, cover=cover, **choices)
    if suffix is None:
        suffix = codec.usual_suffix if many or codec.writes_text else ".png"
    if codec.writes_text:
        check_text_format(suffix)
    else:
        check_format(suffix, survives_loss=codec.survives_loss)
    key = keys.read_key(key_path, confirm=True)

    def hide(message: Callable[[], bytes], **where: Path) -> bytes:
        return bytes(codec.embed(message(), key, **arguments | where).to_bytes(suffix))

    if not (many and output):
        streams.write_output(output, hide(partial(_read_message, source)), force)
        return 0
    jobs = list(_jobs(hide, source, cover, output, suffix))
    results = folders.run_all(jobs, [key_path, source], threads=threads, force=force, private=False)
    return folders.report(results, as_json)


def _jobs(
    hide: Callable[..., bytes], source: Path | None, cover: Path | None, output: Path, suffix: str
) -> Iterator[folders.Job]:
    """A carrier never takes its message's name, which may be a secret too."""
    messages = folders.files_in(source, output) if source and source.is_dir() else []
    if cover is None:
        for number, path in enumerate(messages, 1):
            work = partial(hide, partial(_read_message, path))
            yield folders.Job({"message": path}, output / f"{number:04}{suffix}", work)
        return
    covers = folders.files_in(cover, output) if cover.is_dir() else []
    if len(covers) < len(messages):
        raise InputError(f"There are {len(messages)} messages: give a folder with a cover for each.")
    named = zip(covers, folders.renamed(covers, cover, output, suffix), strict=True)
    if messages:
        for path, (photo, name) in zip(messages, named, strict=False):
            work = partial(hide, partial(_read_message, path), cover=photo)
            yield folders.Job({"message": path, "cover": photo}, name, work)
    else:
        message = _read_message(source)
        for photo, name in named:
            yield folders.Job({"cover": photo}, name, partial(hide, lambda: message, cover=photo))
