"""Spreading independent pieces of work over threads. NumPy, Pillow and the engines release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from stegokit.blas import one_blas_thread
from stegokit.runtime.forking import ForkSafeLock
from stegokit.runtime.interrupts import interrupt

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_THREAD = 4  # bounds the memory held by results that the caller has not yet taken
_POLL_SECONDS = 0.1  # on Windows, Ctrl-C cannot end a wait that has no timeout
_CLEANUP_SECONDS = 0.5  # after Ctrl-C, for the workers to remove their unfinished files
_this_thread = threading.local()


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None
) -> Iterator[Result]:
    """Yield `work(item)` for each item, in order. `None` means every core.

    A call from inside a worker runs on that worker alone. Ctrl-C interrupts the workers too.
    """
    count = 1 if getattr(_this_thread, "is_worker", False) else threads or usable_cores()
    if count == 1 or (isinstance(items, list) and len(items) < 2):
        yield from map(work, items)
        return
    running: set[int] = set()
    lock, interrupted = ForkSafeLock(), threading.Event()

    def run(item: Item) -> Result:
        _this_thread.is_worker, thread = True, threading.get_ident()
        try:
            with lock:
                if interrupted.is_set():
                    raise KeyboardInterrupt
                running.add(thread)
            with one_blas_thread():
                return work(item)
        finally:
            with lock:
                running.discard(thread)

    pool = ThreadPoolExecutor(count)  # one that outlived the call would lose its threads in a fork
    pending: deque[Future[Result]] = deque()
    try:
        try:
            for item in items:
                pending.append(pool.submit(run, item))
                if len(pending) > _QUEUED_PER_THREAD * count:
                    yield _next_result(pending)
            while pending:
                yield _next_result(pending)
        except (Exception, GeneratorExit):
            pool.shutdown(cancel_futures=True)  # after an ordinary error, running work finishes
            raise
    except (KeyboardInterrupt, SystemExit):
        with lock:
            interrupted.set()
            for thread in running:
                interrupt(thread)
        pool.shutdown(wait=False, cancel_futures=True)
        wait([future for future in pending if not future.cancelled()], _CLEANUP_SECONDS)
        raise
    pool.shutdown()


def _next_result(pending: deque[Future[Result]]) -> Result:
    while not pending[0].done():
        wait([pending[0]], _POLL_SECONDS)
    return pending.popleft().result()


def for_each(work: Callable[[Item], object], items: Iterable[Item], threads: int | None) -> None:
    deque(in_threads(work, items, threads), maxlen=0)


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
