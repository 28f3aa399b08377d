"""The command's input and output: a file, or a standard stream when the name is absent or `-`."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import click

from stegokit.cli.options import PATH
from stegokit.errors import InputError
from stegokit.media.files import read_file, read_limited, refuse_existing, write_file
from stegokit.registry import model_folder


def dash_as_none(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    return None if str(path) in ("-", "/dev/stdin", "/dev/stdout", "/dev/fd/1") else path


output = click.option(
    "--output", "-o", type=PATH, callback=dash_as_none, help="Where to write.  [default: standard output]"
)


def read_input(path: Path | None, limit: int) -> bytes:
    return read_file(path, limit) if path else read_limited(sys.stdin.buffer, limit, "The input")


def check_standard_input(source: Path | None, *others: Path | None) -> None:
    if source is None and any(each and _is_standard_input(each) for each in others):
        raise InputError("Standard input can be read only once: name a file for each input but one.")


def check_files(
    output: Path | None, force: bool, source: Path | None, *others: Path | None, model: str | None = None
) -> None:
    """Refuse before any work is done. Not even --force writes over one of the command's own inputs."""
    check_standard_input(source, *others)
    if output is None or _is_device(output):
        return
    inputs = [each for each in (source, *others) if each]
    inputs += model_folder(model).glob("*") if model else []
    if output.exists() and (
        _is_standard_input(output) or any(each.exists() and output.samefile(each) for each in inputs)
    ):
        raise InputError(f"{output} is also an input: choose another name for the output.")
    refuse_existing(output, force)


def write_output(path: Path | None, data: bytes, force: bool, *, private: bool = False) -> None:
    if path is None:
        _write_standard_output(data)
    elif _is_device(path):
        path.write_bytes(data)
    else:
        write_file(path, data, overwrite=force, private=private)


def _write_standard_output(data: bytes) -> None:
    if sys.stdout.isatty() and not _is_plain_text(data):
        raise InputError("The output is binary and would garble this terminal: give -o FILE, or redirect it.")
    rest = memoryview(data)
    while rest:  # with PYTHONUNBUFFERED, a write may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def _is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _is_standard_input(path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(0))
    return False


def _is_plain_text(data: bytes) -> bool:
    """A sender's escape sequences must not reach the receiver's terminal."""
    text = data.decode(errors="surrogateescape").replace("\r\n", "\n")
    return re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\udc80-\udcff]", text) is None
