"""The command's key: from a file, the environment or a prompt, and never an argument."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from stegokit.cli.options import PATH
from stegokit.crypto.keys import DEFAULT_SALT, MAX_KEY_FILE_BYTES, Key, key_text
from stegokit.errors import InputError

PASSPHRASE_VARIABLE = "STEGOKIT_PASSPHRASE"

_key_option = partial(click.option, "--key", "-k", type=PATH)
_OR_PASSPHRASE = f"Without one, a passphrase comes from {PASSPHRASE_VARIABLE} or a prompt."
key_file = _key_option("key_path", help=f"Key file. {_OR_PASSPHRASE}")
key_files = _key_option("key_paths", multiple=True, help=f"Key file; repeat to try several. {_OR_PASSPHRASE}")
salt = click.option("--salt", help="Your own salt for the passphrase. The receiver needs the same.")


def read_keys(paths: Sequence[Path], salt: str | None, *, confirm: bool = False) -> list[Key]:
    if paths and salt is not None:
        raise click.UsageError("--salt goes with a passphrase, not with --key.")
    if paths:
        return [Key.load(path) for path in paths]
    stretch = partial(Key.from_passphrase, salt=DEFAULT_SALT if salt is None else os.fsencode(salt))
    if PASSPHRASE_VARIABLE in os.environ:
        return [stretch(os.environ[PASSPHRASE_VARIABLE])]
    # With no terminal at all, the prompt would swallow a piped message.
    if not (os.isatty(0) or os.isatty(2)):
        raise InputError(f"Give --key, or set {PASSPHRASE_VARIABLE}: there is no terminal to ask on.")
    return [stretch(click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True))]


def refuse_own_key(message: bytes, key: Key, path: Path | None) -> None:
    """A key file that lies among the messages would otherwise be sent as one."""
    found = None
    with suppress(InputError):
        found = Key.from_text(key_text(message)) if len(message) <= MAX_KEY_FILE_BYTES else None
    if found == key:
        raise InputError(
            f"{path or 'The message'} is the key file itself: keep the key apart from the messages."
        )
