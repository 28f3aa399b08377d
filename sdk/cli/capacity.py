import json
from pathlib import Path

import click

from stegokit.api import given
from stegokit.cli import carriers, options
from stegokit.media.source import Source


@click.command(cls=carriers.CarrierCommand)
@carriers.cover
@carriers.model
@carriers.file_format
@carriers.robust
@options.as_json
@carriers.quality
def capacity(
    cover: Path | None, model: str | None, format: str | None, robust: bool, as_json: bool, **choices: object
) -> None:
    """Print how many message bytes fit, however incompressible."""
    source = None if cover is None else Source.of(cover)
    codec, chosen = carriers.chooser(model, format, robust)(source)
    fits = codec.capacity_with(given(cover=source, **choices) | given(format=source and chosen))
    click.echo(json.dumps({"model": codec.name, "capacity_bytes": fits}) if as_json else fits)
