"""Options and output that several commands share."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from stegokit.bench.tables import as_table
from stegokit.errors import InputError
from stegokit.keys import Key
from stegokit.runtime.engines import ENGINE_NAMES

PASSPHRASE_VARIABLE = "STEGOKIT_PASSPHRASE"
PATH = click.Path(path_type=Path)

key_file = click.option(
    "--key",
    "-k",
    "key_path",
    type=PATH,
    help=f"Key file. Without one, a passphrase comes from {PASSPHRASE_VARIABLE} or a prompt.",
)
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


def read_key(path: Path | None, *, confirm: bool = False) -> Key:
    if path is not None:
        return Key.load(path)
    if PASSPHRASE_VARIABLE in os.environ:
        return Key.from_passphrase(os.environ[PASSPHRASE_VARIABLE])
    # With no terminal at all, the prompt would swallow a piped message.
    if not (os.isatty(0) or os.isatty(2)):
        raise InputError(f"Give --key, or set {PASSPHRASE_VARIABLE}: there is no terminal to ask on.")
    return Key.from_passphrase(
        click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True)
    )


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {error.name}: run `pip install ".[{extra}]"` in the stegokit source folder.'
        ) from error


def report(rows: Sequence[Mapping[str, object]], as_json: bool) -> None:
    """Print rows with the same fields, as JSON or as a table."""
    click.echo(json.dumps(rows, indent=2) if as_json else as_table(rows))
