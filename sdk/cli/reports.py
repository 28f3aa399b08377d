"""What the commands that report print."""

import json
from collections.abc import Mapping, Sequence

import click

from stegokit.bench.tables import as_table


def report(rows: Sequence[Mapping[str, object]], as_json: bool) -> None:
    """Print rows with the same fields, as JSON or as a table."""
    click.echo(json.dumps(rows, indent=2) if as_json else as_table(rows))
