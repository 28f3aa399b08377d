from functools import partial
from itertools import repeat
from pathlib import Path

import click

from stegokit import api, registry
from stegokit.cli import folders, keys, options, streams
from stegokit.crypto.keys import Key
from stegokit.media.pictures import MAX_FILE_BYTES
from stegokit.media.source import Source


@click.command()
@click.argument("carrier", type=options.PATH, required=False, callback=streams.dash_as_none)
@keys.key_files
@keys.salt
@streams.output
@click.option("--model", "-m", help="Needed only for a bundle of your own.")
@options.engine
@options.threads
@options.force
@options.as_json
def extract(
    carrier: Path | None,
    key_paths: tuple[Path, ...],
    salt: str | None,
    output: str | None,
    model: str | None,
    engine: str,
    threads: int | None,
    force: bool,
    as_json: bool,
) -> int:
    """Get the message out of CARRIER: a picture, a text, a folder of them, or standard input."""
    codec = None if model is None else registry.load(model, engine=engine, threads=threads)

    def read(file: Path | bytes, candidates: list[Key]) -> bytes:
        if codec:
            return api.search([codec], Source.of(file), candidates).message
        return api.extract(file, candidates, engine=engine, threads=threads)

    if carrier is not None and carrier.is_dir():
        folder = folders.require_folder(output)
        files, candidates = folders.files_in(carrier, folder), keys.read_keys(key_paths, salt)
        jobs = [
            folders.Job({"carrier": file}, name, partial(read, file, candidates))
            for file, name in zip(files, folders.renamed(files, carrier, folder, repeat(".bin")), strict=True)
        ]
        return folders.report(
            folders.run_all(jobs, key_paths, threads=threads, force=force, private=True), as_json
        )

    folders.refuse_for_one_file(json=as_json)
    file = streams.check_files(output, force, carrier, *key_paths, model=model)
    candidates = keys.read_keys(key_paths, salt)
    message = read(carrier or streams.read_input(None, MAX_FILE_BYTES), candidates)
    streams.write_output(file, message, force, private=True)
    return 0
