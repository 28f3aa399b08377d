"""The time and memory of a whole process, as a shell user meets them."""

import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cache

from stegokit.bench.latency import Latency, measure
from stegokit.errors import EngineError

# The process reports its own peak, because the one that a parent is told includes the parent's memory.
_COMMAND = """
import os, sys
from stegokit.cli import main
status = main(sys.argv[1:])
if os.path.exists("/proc/self/status"):
    print(open("/proc/self/status").read())
sys.exit(status)
"""


def time_command(arguments: Sequence[str], calls: int) -> tuple[Latency, float | None]:
    """Also the peak resident megabytes, on Linux."""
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
