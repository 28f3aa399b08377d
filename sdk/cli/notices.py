"""What the library logs, such as which engine `auto` chose, on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import click


class _EachOnce(logging.Handler):
    """Looking for a message opens several models, and each makes the same choice."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._said:
            self._said.add(text)
            click.echo(text, err=True)


@contextmanager
def engine_notices() -> Iterator[None]:
    logger, handler = logging.getLogger("stegokit"), _EachOnce()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
