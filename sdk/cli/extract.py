from functools import partial
from itertools import repeat
from pathlib import Path

import click

from stegokit import api, archives, registry
from stegokit.albums import joining
from stegokit.albums.members import Workers, members_of
from stegokit.cli import folders, keys, options, streams
from stegokit.crypto.keys import Key
from stegokit.media.folders import files_in
from stegokit.media.pictures import MAX_FILE_BYTES
from stegokit.media.source import Source
from stegokit.search import search

_PACKED_HINT = "The message is a ZIP archive of named files: --unpack -o FOLDER restores them."


@click.command()
@click.argument("carriers", metavar="[CARRIER]...", type=options.PATH, nargs=-1)
@keys.key_files
@keys.salt
@streams.output
@click.option("--join", is_flag=True, help="Put together a message that was split over these carriers.")
@click.option("--unpack", is_flag=True, help="Restore the files of `embed --add` into the output folder.")
@click.option("--model", "-m", help="Needed only for a bundle of your own.")
@options.engine
@options.threads
@options.force
@options.as_json
def extract(
    carriers: tuple[Path, ...],
    key_paths: tuple[Path, ...],
    salt: str | None,
    output: str | None,
    join: bool,
    unpack: bool,
    model: str | None,
    engine: str,
    threads: int | None,
    force: bool,
    as_json: bool,
) -> int:
    """Get the message out of CARRIER: a picture, a text, a folder of them, or standard input."""
    if (not carriers) if join else len(carriers) > 1:
        raise click.UsageError("Give one carrier or folder, or with --join all that hold the parts.")
    carrier = streams.unless_dash(carriers[0]) if carriers else None
    streams.check_standard_input(carrier is None, *carriers[1:], carrier, *key_paths)
    codec = None if model is None else registry.load(model, engine=engine, threads=threads)

    def read(file: Path | bytes, candidates: list[Key]) -> bytes:
        if codec:
            return search([codec], Source.of(file), candidates).message
        return api.extract(file, candidates, engine=engine, threads=threads)

    if carrier is not None and carrier.is_dir() and not join:
        folders.refuse_options(
            "a folder of separate messages: name one carrier, or give --join", unpack=unpack
        )
        folder = folders.require_folder(output)
        files, candidates = files_in(carrier, folder), keys.read_keys(key_paths, salt)
        packed: list[Path] = []

        def read_noting_archives(file: Path) -> bytes:
            if archives.is_packed(message := read(file, candidates)):
                packed.append(file)
            return message

        jobs = [
            folders.Job({"carrier": file}, name, partial(read_noting_archives, file))
            for file, name in zip(files, folders.renamed(files, carrier, folder, repeat(".bin")), strict=True)
        ]
        results = folders.run_all(jobs, key_paths, threads=threads, force=force, private=True)
        for path in sorted(packed):
            click.echo(f"{path}: {_PACKED_HINT}", err=True)
        return folders.report(results, as_json)

    folders.refuse_options("one file", json=as_json)
    target = folders.require_folder(output) if unpack else None
    members = members_of(carriers, "carrier", target) if carriers else []
    inputs = [*(member.path for member in members if member.path), *key_paths]
    file = None if unpack else streams.check_output(output, force, inputs, model)
    candidates = keys.read_keys(key_paths, salt)
    if join:
        codecs = [codec] if codec else registry.installed_codecs(engine, threads)
        with folders.progress_bars() as progress:
            message = joining.join(members, codecs, candidates, Workers(threads, progress))
    else:
        message = read(carrier or streams.read_input(None, MAX_FILE_BYTES), candidates)
    if target:
        written = archives.unpack_keeping_inputs(message, target, inputs, overwrite=force)
        click.echo(
            f"Unpacked {len(written):,} {'file' if len(written) == 1 else 'files'} into {target}.", err=True
        )
        return 0
    if archives.is_packed(message):
        click.echo(_PACKED_HINT, err=True)
    streams.write_output(file, message, force, private=True)
    return 0
