"""The command's key: from a file, the environment or a prompt, and never an argument."""

import os
from pathlib import Path

import click

from stegokit.cli.options import PATH
from stegokit.crypto.keys import Key
from stegokit.errors import InputError

PASSPHRASE_VARIABLE = "STEGOKIT_PASSPHRASE"

key_file = click.option(
    "--key",
    "-k",
    "key_path",
    type=PATH,
    help=f"Key file. Without one, a passphrase comes from {PASSPHRASE_VARIABLE} or a prompt.",
)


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
