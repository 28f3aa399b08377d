"""Surviving `os.fork`. The child inherits locks, thread pools and GPU handles, but no other thread."""

import ctypes
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from itertools import dropwhile
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from stegokit.runtime.errors import EngineError

_Owner = TypeVar("_Owner")

# Python locks a module while importing it, and pydantic takes a lock to build a model on first use.
_LOCKING_MODULES = ("importlib._bootstrap", "pydantic.")
_FORK_WAIT_SECONDS = 10
_one_fork_at_a_time = threading.RLock()
_until_forked = ExitStack()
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


def _before_fork() -> None:
    """Wait for any first-use work of ours on other threads that holds a lock which we cannot replace."""
    _until_forked.enter_context(_one_fork_at_a_time)
    if not any(any(map(_is_ours, stack)) for stack in _other_stacks()):
        return
    # Keep the GIL from the last check until the fork, or a thread could start such work in between.
    _until_forked.callback(sys.setswitchinterval, sys.getswitchinterval())
    sys.setswitchinterval(0.25)
    deadline = time.monotonic() + _FORK_WAIT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.002)
        if not any(map(_holds_foreign_lock, _other_stacks())):
            return


def _other_stacks() -> list[list[str]]:
    """For each other thread, the modules of its stack frames, innermost first."""
    return [
        [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(innermost)]
        for thread, innermost in sys._current_frames().items()
        if thread != threading.get_ident()
    ]


def _holds_foreign_lock(stack: list[str]) -> bool:
    return any(map(_is_ours, dropwhile(lambda module: not module.startswith(_LOCKING_MODULES), stack)))


def _is_ours(module: str) -> bool:
    return module.startswith("stegokit.")


def _after_fork_in_parent() -> None:
    _until_forked.pop_all().close()


def _after_fork_in_child() -> None:
    _after_fork_in_parent()
    for owner, repair in list(_repairs.items()):
        repair(owner)


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
    )
