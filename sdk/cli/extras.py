"""Naming the extra that a command needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from stegokit.errors import InputError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {error.name}: run `pip install ".[{extra}]"` in the stegokit source folder.'
        ) from error
