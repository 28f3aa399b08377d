"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

from stegokit.runtime.engines import ENGINE_NAMES


class _NamedPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # an unset shell variable, which would stand for the whole current folder
            self.fail("the name is empty.", param, ctx)
        return super().convert(value, param, ctx)


# Whether a file can be read is found out by reading it, so that the error is the same as the API's.
PATH = _NamedPath(path_type=Path, readable=False)
NAME = _NamedPath(readable=False)  # as typed, since a Path forgets the slash that marks a folder

engine = click.option("--engine", type=click.Choice(ENGINE_NAMES), default="auto", show_default=True)
threads = click.option("--threads", type=click.IntRange(1), help="CPU threads.  [default: all]")
force = click.option("--force", "-f", is_flag=True, help="Overwrite the output if it exists.")
as_json = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
