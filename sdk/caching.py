"""A `cached_property` with no lock.

Before Python 3.12 the standard one holds a lock that every instance of the class shares, so threads take
turns, and a child that is forked meanwhile waits for ever.
"""

import functools
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):  # noqa: N801
        """Two threads may both compute the value. They then both get the first that was stored."""

        def __get__(self, instance: object, owner: type | None = None) -> object:
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))
