"""Surviving `os.fork`. The child inherits locks, thread pools and GPU handles, but no other thread."""

import ctypes
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from itertools import dropwhile
from types import FrameType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from stegokit.runtime.errors import EngineError

_Owner = TypeVar("_Owner")

_IMPORT_WAIT_SECONDS = 10
_repairs: WeakKeyDictionary[Any, Callable[[Any], object]] = WeakKeyDictionary()
_gpu_process: int | None = None


def after_fork(owner: _Owner, repair: Callable[[_Owner], object]) -> None:
    """Call `repair(owner)` in every child that is forked while `owner` lives."""
    _repairs[owner] = repair


def leak(value: object) -> None:
    """Never free `value`, even at exit: its destructor would wait for threads that only the parent has."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


class ForkSafeLock:
    """A reentrant lock that is free in a forked child, even if another of the parent's threads held it."""

    def __init__(self) -> None:
        self._renew()
        after_fork(self, ForkSafeLock._renew)

    def _renew(self) -> None:
        self._lock = threading.RLock()

    # The lock's own methods, which no KeyboardInterrupt can split as it could a Python wrapper.
    @property
    def __enter__(self) -> Callable[[], bool]:
        return self._lock.__enter__

    @property
    def __exit__(self) -> Callable[..., None]:
        return self._lock.__exit__


def note_gpu_use() -> None:
    global _gpu_process
    _gpu_process = os.getpid()


def refuse_inherited_gpu() -> None:
    """GPU drivers do not survive a fork: the child can neither use the parent's state nor start afresh."""
    if _gpu_process not in (None, os.getpid()):
        raise EngineError(
            "This process was forked from one that had opened a GPU engine, so it cannot use the GPU: "
            'open the engine only after the fork, start workers with "spawn", or use engine="cpu".'
        )


def _wait_for_lazy_imports() -> None:
    """A module that another thread is still importing would stay locked in the child for ever."""
    deadline, this_thread = time.monotonic() + _IMPORT_WAIT_SECONDS, threading.get_ident()
    while time.monotonic() < deadline and any(
        _is_importing_for_us(frame)
        for thread, frame in sys._current_frames().items()
        if thread != this_thread
    ):
        time.sleep(0.002)


def _is_importing_for_us(innermost: FrameType) -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(innermost))
    callers = dropwhile(lambda frame: "importlib._bootstrap" not in frame.f_code.co_filename, frames)
    return any(str(frame.f_globals.get("__name__")).startswith("stegokit.") for frame in callers)


def _repair_all() -> None:
    for owner, repair in list(_repairs.items()):
        repair(owner)


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(before=_wait_for_lazy_imports, after_in_child=_repair_all)
