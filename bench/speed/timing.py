"""Timing a call, its stages, and a whole command."""

import cProfile
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import CodeType
from typing import NamedTuple

import numpy as np

import stegokit
from stegokit import EngineError, runtime

_LEAST_SHARE = 0.02  # of a call, for a stage to be listed
# The child prints its own peak memory, because getrusage would include what it inherited from the parent.
_COMMAND = """
import os, sys
from stegokit.cli import main
status = main(sys.argv[1:])
if os.path.exists("/proc/self/status"):
    print(open("/proc/self/status").read())
sys.exit(status)
"""


class Latency(NamedTuple):
    """Percentiles of the seconds for one call, and the seconds for all of them."""

    p50: float
    p95: float
    p99: float
    total: float
    calls: int


def measure(
    call: Callable[[], object], calls: int, clock: Callable[[], float] = time.perf_counter
) -> Latency:
    """Time `calls` calls, after a warm-up call that loads graphs and fills caches."""
    call()
    seconds = []
    for _ in range(calls):
        start = clock()
        call()
        seconds.append(clock() - start)
    p50, p95, p99 = np.percentile(seconds, (50, 95, 99)).tolist()
    return Latency(p50, p95, p99, sum(seconds), calls)


def time_by_stage(call: Callable[[], object]) -> dict[str, float]:
    """Each SDK module's share of the call, including the libraries that it calls. The engine's is `graphs`.

    The profiler sees only the calling thread, and overstates the time of pure Python somewhat.
    """
    profile, nanoseconds = cProfile.Profile(builtins=False), Counter[str]()
    profile.runcall(call)
    engines, sdk = Path(runtime.__file__).parent, Path(stegokit.__file__).parent

    def stage_of(code: CodeType | str) -> str | None:
        file = Path(code.co_filename if isinstance(code, CodeType) else "")
        if engines in file.parents:
            return "graphs"
        return ".".join(file.relative_to(sdk).with_suffix("").parts[-2:]) if sdk in file.parents else None

    # A library function may call back into the SDK, as a decorator does. That part is not the library's.
    entries, own = profile.getstats(), {}
    for entry in entries:
        in_sdk = sum(each.totaltime for each in entry.calls or () if stage_of(each.code))
        own[entry.code] = 0 if stage_of(entry.code) else max(0, 1 - in_sdk / (entry.totaltime or 1))
    for entry in entries:
        if stage := stage_of(entry.code):
            in_libraries = sum(each.totaltime * own[each.code] for each in entry.calls or ())
            nanoseconds[stage] += round(1e9 * (entry.inlinetime + in_libraries))
    shares = {stage: count / nanoseconds.total() for stage, count in nanoseconds.most_common()}
    return {stage: round(share, 2) for stage, share in shares.items() if share >= _LEAST_SHARE}


def time_command(arguments: Sequence[str], calls: int) -> tuple[Latency, float | None]:
    """Time `stegokit` in a new process for each call. Also return its peak megabytes, on Linux."""
    outputs: list[str] = []
    latency = measure(lambda: outputs.append(_python(_COMMAND, *arguments)), calls)
    peaks = [int(kibibytes) * 1024 / 1e6 for kibibytes in re.findall(r"VmHWM:\s*(\d+)", "".join(outputs))]
    return latency, max(peaks, default=None)


@cache
def import_seconds() -> float:
    """The least that any program on the same libraries takes to start."""
    return measure(lambda: _python("import onnxruntime, PIL.Image"), 5).p50


def _python(code: str, *arguments: str) -> str:
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise EngineError(f"The command being timed failed: {done.stderr.strip()}")
    return done.stdout
