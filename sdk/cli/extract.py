from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from stegokit import api as search
from stegokit import registry
from stegokit.cli import folders, keys, options, streams
from stegokit.media.pictures import MAX_FILE_BYTES

_Reader = Callable[..., bytes]


@click.command()
@click.argument("carrier", type=options.PATH, required=False, callback=streams.dash_as_none)
@keys.key_file
@streams.output
@click.option("--model", "-m", help="Needed only for a bundle of your own.")
@options.engine
@options.threads
@options.force
@options.as_json
def extract(
    carrier: Path | None,
    key_path: Path | None,
    output: Path | None,
    model: str | None,
    engine: str,
    threads: int | None,
    force: bool,
    as_json: bool,
) -> int:
    """Get the message out of CARRIER: a picture, a text, a folder of them, or standard input."""
    read: _Reader = partial(search.extract, engine=engine, threads=threads)
    if model is not None:
        read = registry.load(model, engine=engine, threads=threads).extract
    if carrier is not None and carrier.is_dir():
        output = folders.require_folder(output)
        files, key = folders.files_in(carrier, output), keys.read_key(key_path)
        jobs = [
            folders.Job({"carrier": file}, name, partial(read, file, key))
            for file, name in zip(files, folders.renamed(files, carrier, output, ".bin"), strict=True)
        ]
        return folders.report(
            folders.run_all(jobs, [key_path], threads=threads, force=force, private=True), as_json
        )
    folders.refuse_for_one_file(json=as_json)
    streams.check_files(output, force, carrier, key_path, model=model)
    key = keys.read_key(key_path)
    streams.write_output(
        output, read(carrier or streams.read_input(None, MAX_FILE_BYTES), key), force, private=True
    )
    return 0
