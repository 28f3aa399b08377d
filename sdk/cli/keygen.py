from pathlib import Path

import click

from stegokit.cli import options, streams
from stegokit.crypto.keys import Key


@click.command()
@streams.output
@options.force
def keygen(output: Path | None, force: bool) -> None:
    """Make a random key, in a file that only its owner can read."""
    streams.write_output(output, Key.generate().to_text().encode(), force, private=True)
