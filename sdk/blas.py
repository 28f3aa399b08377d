"""Keeping NumPy's matrix products (BLAS) on the calling thread, so that `threads=` bounds all the work.

BLAS gets one thread whatever `threads` says. Its pool would compete with ours, and OpenBLAS hangs if the
process forks while that pool is at work.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np  # noqa: F401  # loads the BLAS library, which threadpoolctl must find
from threadpoolctl import LibController, ThreadpoolController

_lock = threading.RLock()  # a fork waits for it, below
_callers: set[int] = set()  # the threads that are inside `one_blas_thread`
# The host program's settings, by library and by the thread that they belong to, or None for the process.
_saved: dict[tuple[LibController, int | None], int] = {}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. Calls may nest or overlap, and the last to end restores the host's setting."""
    thread = threading.get_ident()
    if thread in _callers:
        yield
        return
    try:
        with _lock:
            _callers.add(thread)
            for library in _libraries():
                if (count := library.num_threads or 1) > 1:
                    _saved[library, thread if _is_per_thread(library) else None] = count
                    _set_threads(library, 1)
        yield
    finally:
        with _lock:
            _callers.discard(thread)
            _restore(thread)
            if not _callers:
                _restore(None)


@cache
def _libraries() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _is_per_thread(library: LibController) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", None) == "openmp"


def _restore(owner: int | None) -> None:
    for library in _libraries():
        count = _saved.pop((library, owner), None)
        if count and library.num_threads == 1:  # otherwise the host has changed it since
            _set_threads(library, count)


def _set_threads(library: LibController, count: int) -> None:
    # threadpoolctl obeys only the first thread to set OpenBLAS's count, until that claim is cleared.
    clear_claim = getattr(library, "clear_controlling_thread", lambda force: None)
    clear_claim(force=True)
    library.set_num_threads(count)
    clear_claim(force=True)


def _forget_other_threads() -> None:
    _callers.intersection_update({threading.get_ident()})
    if _saved and not _callers:
        _restore(None)
        _saved.clear()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_other_threads
    )
