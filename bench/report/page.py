"""An evaluation's findings, as JSON and as one self-contained page."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from stegokit.bench.report.rows import Row, cell, heading
from stegokit.media.pictures import Pixels

JSON_FILE, PAGE_FILE = "report.json", "report.html"
_MARKS = (("void", "kx", "void", True), ("no network ran", "ko", "used_networks", False))


@dataclass
class Section:
    name: str  # its key in the JSON
    title: str
    method: str
    rows: Sequence[Row] = ()  # a field that only some rows have is empty in the others
    summary: str = ""  # the finding in a sentence or two, for the top of the report
    figures: Mapping[str, Figure | Pixels] = field(default_factory=dict)  # by caption, shown at full size
    pictures: Mapping[str, Pixels] = field(default_factory=dict)  # by caption, shown 256 pixels wide

    def __post_init__(self) -> None:
        blank = dict.fromkeys(name for row in self.rows for name in row)
        self.rows = [{**blank, **row} for row in self.rows]


@dataclass
class Report:
    model: str
    engine: str
    sections: list[Section]

    @property
    def summary(self) -> dict[str, str]:
        return {section.title: section.summary for section in self.sections if section.summary}

    def to_json(self) -> str:
        tables = {section.name: section.rows for section in self.sections if not section.pictures}
        return json.dumps(
            {"model": self.model, "engine": self.engine, "summary": self.summary, **tables}, indent=2
        )

    def save(self, folder: Path) -> None:
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        environment.filters |= {"cell": cell, "heading": heading, "data_url": _data_url}
        template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
        (folder / JSON_FILE).write_text(self.to_json() + "\n", encoding="utf-8")
        (folder / PAGE_FILE).write_text(template.render(report=self), encoding="utf-8")


def chart(rows: Sequence[Row], x: str, y: str, *, by: str = "method", log_x: bool = False) -> Figure:
    """A line for each value of the field `by`, with error bars from the fields `low` and `high`.

    A cross marks a row that is `void`, and a ring one whose `used_networks` is false.
    """
    figure = Figure(figsize=(5.2, 3.4), layout="constrained")
    axes, rows = figure.subplots(), [row for row in rows if row.get(y) is not None]
    styles = cycle(("o-", "o--", "o:", "o-."))  # so that a line does not hide one that it lies on
    for name, style in zip(dict.fromkeys(cell(row.get(by)) for row in rows), styles, strict=False):
        points = sorted((row for row in rows if cell(row.get(by)) == name), key=lambda row: row[x])
        gaps = [[abs(row.get(end, row[y]) - row[y]) for row in points] for end in ("low", "high")]
        across, up = ([row[axis] for row in points] for axis in (x, y))
        label = name.replace("$", r"\$") if by in points[0] else None
        axes.errorbar(across, up, gaps, fmt=style, markersize=3, label=label)
    for label, style, flag, value in _MARKS:
        if marked := [(row[x], row[y]) for row in rows if row.get(flag) is value]:
            axes.plot(*zip(*marked, strict=True), style, fillstyle="none", markersize=8, label=label)
    axes.set(xlabel=heading(x), ylabel=heading(y), xscale="log" if log_x and rows else "linear")
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small")
    return figure


def _data_url(picture: Figure | Pixels) -> str:
    file = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(file, format="png", dpi=100)
    else:
        Image.fromarray(picture).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
