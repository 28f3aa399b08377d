"""A row of figures, and how its fields are shown in a terminal or on a page."""

from collections.abc import Mapping
from typing import Any

Row = Mapping[str, Any]


def heading(field: str) -> str:
    return field.replace("_", " ")


def cell(value: object) -> str:
    """Control characters, as in a file's name, are escaped."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {share:.0%}" for name, share in value.items())
    text = "-" if value is None else str(value)
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
