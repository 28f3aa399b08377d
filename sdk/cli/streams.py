"""The command's input and output: a file, or a standard stream when the name is absent or `-`."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import click

from stegokit.cli.options import NAME
from stegokit.errors import InputError
from stegokit.media.files import (
    read_file,
    read_limited,
    refuse_existing,
    refuse_folder_name,
    write_file,
    write_stream,
)
from stegokit.registry import model_folder

_Name = TypeVar("_Name")


def unless_dash(path: _Name) -> _Name | None:
    """None for a name that stands for a standard stream."""
    return None if str(path) in ("-", "/dev/stdin", "/dev/stdout", "/dev/fd/1") else path


def dash_as_none(context: click.Context, option: click.Parameter, path: object) -> object:
    return unless_dash(path)


output = click.option(
    "--output", "-o", type=NAME, callback=dash_as_none, help="Where to write.  [default: standard output]"
)


def read_input(path: Path | None, limit: int) -> bytes:
    if path:
        return read_file(path, limit)
    if sys.stdin is None:
        raise InputError("Standard input is closed: name a file.")
    return read_limited(sys.stdin.buffer, limit, "The input")


def output_file(output: str | None) -> Path | None:
    if output is None:
        return None
    refuse_folder_name(output)
    return Path(output)


def check_standard_input(is_piped: bool, *inputs: Path | None) -> None:
    if is_piped + sum(bool(each and _is_standard_input(each)) for each in inputs) > 1:
        raise InputError("Standard input can be read only once: name a file for each input but one.")


def check_output(
    name: str | None, force: bool, inputs: Iterable[Path | None], model: str | None
) -> Path | None:
    """Return the output file, or refuse before any work. Not even --force writes over one of the inputs."""
    output = output_file(name)
    if output is None or is_device(output):
        return output
    files = [*filter(None, inputs), *(model_folder(model).glob("*") if model else ())]
    if output.exists() and (
        _is_standard_input(output) or any(each.exists() and output.samefile(each) for each in files)
    ):
        raise InputError(f"{output} is also an input: choose another name for the output.")
    refuse_existing(output, force)
    return output


def write_output(path: Path | None, data: bytes, force: bool, *, private: bool = False) -> None:
    if path is None:
        _write_standard_output(data)
    elif is_device(path):
        path.write_bytes(data)
    else:
        write_file(path, data, overwrite=force, private=private)


def _write_standard_output(data: bytes) -> None:
    if sys.stdout is None:
        raise InputError("Standard output is closed: give -o FILE.")
    if sys.stdout.isatty() and not _is_plain_text(data):
        raise InputError("The output is binary and would garble this terminal: give -o FILE, or redirect it.")
    write_stream(sys.stdout.buffer, data)
    sys.stdout.buffer.flush()


def is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _is_standard_input(path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(0))
    return False


def _is_plain_text(data: bytes) -> bool:
    """A sender's escape sequences must not reach the receiver's terminal."""
    text = data.decode(errors="surrogateescape").replace("\r\n", "\n")
    return re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\udc80-\udcff]", text) is None
