"""Choosing a model from the command's options, and passing it only those that it takes."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from stegokit.carriers.results import LOSSY_FORMATS, file_format
from stegokit.cli import options

model = click.option("--model", "-m", help="A shipped name or a bundle folder.  [default: chosen to suit]")
cover = click.option("--cover", "-c", type=options.PATH, help="The photograph to hide the message in.")


def model_for(cover: Path | None, suffix: str = ".png") -> str:
    if cover is not None:
        return "clpstnet-robust" if file_format(suffix) in LOSSY_FORMATS else "clpstnet"
    if suffix.lower() == ".txt":
        return "text-vae"
    raise click.UsageError("Give --cover, or a --model that generates its carrier: see `stegokit models`.")


def arguments_for(method: Callable[..., object], name: str, **choices: object) -> dict[str, Any]:
    given = {option: value for option, value in choices.items() if value is not None}
    taken = inspect.signature(method).parameters
    for option in choices:
        if option in given and option not in taken:
            raise click.UsageError(f"{name} takes no --{option.replace('_', '-')}.")
        if option not in given and option in taken and taken[option].default is inspect.Parameter.empty:
            raise click.UsageError(f"{name} needs --{option}.")
    return given
