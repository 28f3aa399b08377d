import json
from pathlib import Path

import click

from stegokit.albums.members import Workers
from stegokit.albums.splitting import capacity_of, plan
from stegokit.api import choose_and_measure
from stegokit.cli import carriers, folders, options


@click.command(cls=carriers.CarrierCommand)
@carriers.cover
@carriers.model
@carriers.file_format
@carriers.robust
@options.as_json
@carriers.quality
def capacity(
    cover: Path | None,
    model: str | None,
    format: str | None,
    robust: bool,
    quality: int | None,
    as_json: bool,
    **choices: object,
) -> None:
    """Print how many message bytes fit, however incompressible. A folder's are for `embed --split`."""
    chooser = carriers.chooser(model, format, robust)
    if cover and cover.is_dir():
        folders.refuse_options("a folder of covers", **choices)
        with folders.progress_bars() as progress:
            slots = plan(cover, chooser, quality, Workers(None, progress))
        report: dict[str, object] = {"covers": len(slots), "capacity_bytes": capacity_of(slots)}
    else:
        name, fits = choose_and_measure(chooser, cover, {"quality": quality, **choices})
        report = {"model": name, "capacity_bytes": fits}
    click.echo(json.dumps(report) if as_json else report["capacity_bytes"])
