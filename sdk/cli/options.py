"""Options that several commands share."""

import re
from pathlib import Path
from typing import Any

import click

from stegokit.runtime.engines import ENGINE_NAMES


class _NamedPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # an unset shell variable, which would stand for the whole current folder
            self.fail("the name is empty.", param, ctx)
        return super().convert(value, param, ctx)


PATH = _NamedPath(path_type=Path)

engine = click.option("--engine", type=click.Choice(ENGINE_NAMES), default="auto", show_default=True)
threads = click.option("--threads", type=click.IntRange(1), help="CPU threads.  [default: all]")
force = click.option("--force", "-f", is_flag=True, help="Overwrite the output if it exists.")
as_json = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")


def _parse_size(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,6})x(\d{1,6})", text.lower())
    if match is None:
        raise click.BadParameter("give the width and height, as in 256x256.")
    return int(match[1]), int(match[2])


size = click.option("--size", callback=_parse_size, metavar="WxH", help="Size of a generated picture.")
