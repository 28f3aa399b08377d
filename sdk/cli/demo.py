from pathlib import Path
from tempfile import TemporaryDirectory

import click

from stegokit.bench.demo import KEY_FILE, demo_files, round_trip
from stegokit.cli import options, reports
from stegokit.crypto.keys import Key
from stegokit.media.files import write_folder
from stegokit.registry import load, model_names


@click.command()
@click.option(
    "--output", "-o", type=options.PATH, help="Folder for the key and carriers.  [default: none are kept]"
)
@options.force
@options.engine
@options.as_json
def demo(output: Path | None, force: bool, engine: str, as_json: bool) -> None:
    """Hide a message with each shipped model, save it, and get it back."""
    key = Key.generate()
    with (
        TemporaryDirectory() as scratch,
        write_folder(output or scratch, overwrite=force, ours=demo_files) as folder,
    ):
        key.save(folder / KEY_FILE)
        rows = [round_trip(load(name, engine=engine), key, folder) for name in model_names()]
    reports.report(rows, as_json)
    if output:
        click.echo(
            f"Try: stegokit extract --key {output / KEY_FILE} {output / str(rows[0]['file'])}", err=True
        )
