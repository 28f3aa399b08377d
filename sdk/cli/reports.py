"""What the commands that report print: tables, or JSON."""

import json
from collections.abc import Sequence

import click

from stegokit.bench.report.rows import Row, cell, heading


def report(rows: Sequence[Row], as_json: bool) -> None:
    """Print rows with the same fields, as JSON or as a table."""
    click.echo(json.dumps(rows, indent=2) if as_json else as_table(rows))


def as_table(rows: Sequence[Row]) -> str:
    lines = [list(map(heading, rows[0])), *(list(map(cell, row.values())) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
