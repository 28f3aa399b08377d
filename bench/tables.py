"""Rows of figures as text."""

from collections.abc import Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]


def as_table(rows: Sequence[Row]) -> str:
    """The rows all have the same fields."""
    lines = [list(map(heading, rows[0])), *(list(map(cell, row.values())) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def heading(field: str) -> str:
    return field.replace("_", " ")


def cell(value: object) -> str:
    """A file's name may hold control characters, which are spelt out."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {share:.0%}" for name, share in value.items())
    text = "-" if value is None else str(value)
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
