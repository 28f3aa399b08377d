"""An evaluation's findings, as JSON and as one self-contained page."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from stegokit.bench.tables import Row, cell, heading
from stegokit.media.pictures import Pixels

JSON_FILE, PAGE_FILE = "report.json", "report.html"


@dataclass
class Section:
    name: str  # its key in the JSON
    title: str
    method: str
    rows: Sequence[Row] = ()
    plots: Mapping[str, bytes] = field(default_factory=dict)  # PNG files, by caption
    pictures: Mapping[str, Pixels] = field(default_factory=dict)


@dataclass
class Report:
    model: str
    engine: str
    sections: list[Section]

    def to_json(self) -> str:
        tables = {section.name: section.rows for section in self.sections if not section.pictures}
        return json.dumps({"model": self.model, "engine": self.engine, **tables}, indent=2)

    def to_page(self) -> str:
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        environment.filters |= {"cell": cell, "heading": heading, "png": _png, "address": _address}
        template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
        return environment.from_string(template).render(report=self)

    def save(self, folder: Path) -> None:
        (folder / JSON_FILE).write_text(self.to_json() + "\n", encoding="utf-8")
        (folder / PAGE_FILE).write_text(self.to_page(), encoding="utf-8")


def plot(rows: Sequence[Row], x: str, y: str, *, by: str | None = None, log_x: bool = False) -> bytes:
    """A line for each value of the column `by`, with error bars if the rows have `low` and `high`."""
    figure = Figure(figsize=(5.2, 3.4), layout="constrained")
    axes = figure.subplots()
    lines: dict[str, list[Row]] = {}
    for row in rows:
        if row[y] is not None:
            lines.setdefault(cell(row[by]) if by else "", []).append(row)
    for name, points in lines.items():
        gaps = [[abs(row.get(end, row[y]) - row[y]) for row in points] for end in ("low", "high")]
        across, up = ([row[axis] for row in points] for axis in (x, y))
        axes.errorbar(across, up, gaps, marker="o", markersize=3, label=name.replace("$", r"\$"))
    axes.set(xlabel=heading(x), ylabel=heading(y), xscale="log" if log_x and lines else "linear")
    axes.grid(alpha=0.3)
    if by and lines:
        axes.legend(fontsize="small")
    figure.savefig(file := io.BytesIO(), format="png", dpi=100)
    return file.getvalue()


def _png(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
