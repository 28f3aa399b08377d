"""Spreading independent pieces of work over threads. NumPy, Pillow and the engines release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 4  # items begun for each thread, past the one that the caller awaits
_worker = threading.local()


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None
) -> Iterator[Result]:
    """Results in order. `None` means every core. Work that is itself spread out does not spread again."""
    count = 1 if getattr(_worker, "busy", False) else threads or usable_cores()
    if count == 1 or (isinstance(items, list) and len(items) < 2):
        yield from map(work, items)
        return
    # A pool that outlived the call would lose its threads in a fork.
    pool = ThreadPoolExecutor(count, initializer=setattr, initargs=(_worker, "busy", True))
    begun: deque[Future[Result]] = deque()
    try:
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) > _AHEAD * count:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def for_each(work: Callable[[Item], object], items: Iterable[Item], threads: int | None) -> None:
    deque(in_threads(work, items, threads), maxlen=0)


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
