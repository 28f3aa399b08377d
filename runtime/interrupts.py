"""Passing Ctrl-C on to a worker thread. Python itself raises `KeyboardInterrupt` in the main thread only."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_cancellers: dict[int, Callable[[], object]] = {}


def interrupt(thread: int) -> None:
    """Raise `KeyboardInterrupt` in that thread, as soon as it next runs Python code."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
    if cancel := _cancellers.get(thread):
        cancel()


@contextmanager
def cancellable(cancel: Callable[[], object]) -> Iterator[None]:
    """Around a long native call. `cancel` makes that call return early, and is run by another thread."""
    thread = threading.get_ident()
    try:
        _cancellers[thread] = cancel
        yield
    finally:
        _cancellers.pop(thread, None)
