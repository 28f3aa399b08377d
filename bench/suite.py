"""`stegokit bench`: a model's speed through the API and the command, beside the yardsticks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from stegokit import CoverCodec
from stegokit.bench.exchange import usual_suffix
from stegokit.bench.latency import Latency, measure
from stegokit.bench.processes import import_seconds, time_command
from stegokit.bench.sample import sample_cover
from stegokit.bench.speed import Workload
from stegokit.bench.stages import time_by_stage
from stegokit.bench.tables import Row
from stegokit.media.pictures import Pixels
from stegokit.parallel import usable_cores

OPERATIONS = ("embed", "extract")
_YARDSTICK_SIDE = 512
_USUAL_SECONDS = 1.0  # for each operation, when the number of calls is not given
_COMMAND_CALLS = 3


@dataclass(frozen=True)
class Load:
    size: tuple[int, int]  # of a picture
    message_bytes: int | None  # None: all that fits, or 128 in text


def usual_loads(codec: Any) -> list[Load]:
    """A small and a large one."""
    if codec.spec.reads == "text":
        return [Load((1, 1), 32), Load((1, 1), 1000)]
    if not isinstance(codec, CoverCodec):
        return [Load((codec.settings.sides[0],) * 2, 32), Load((512, 512), None)]
    return [
        Load((512, 512), min(1000, codec.capacity(sample_cover((512, 512))) // 8)),
        Load((1600, 1250), None),
    ]


class Benchmark:
    def __init__(self, codec: Any, load: Load, calls: int | None, *, yardsticks: bool) -> None:
        self._codec, self._load, self._calls, self._yardsticks = codec, load, calls, yardsticks
        self._cover: Pixels = sample_cover(load.size)
        self._work = Workload(codec, self._cover, load.message_bytes)

    def through_api(self) -> Iterator[Row]:
        """With the graphs loaded and the carrier in memory."""
        work = self._work
        calls = self._calls or int(np.clip(_USUAL_SECONDS / measure(work.embed, 1).total, 3, 100))
        for operation, call in zip(OPERATIONS, (work.embed, work.extract), strict=True):
            yield self._row("api", operation, measure(call, calls), stages=self._stages(call))

    def through_command(self) -> Iterator[Row]:
        """Each call is a cold start: a new process that reads its files and writes its result."""
        codec = self._codec
        with TemporaryDirectory() as folder:
            key, message, cover, found = (
                Path(folder, name) for name in ("key", "message", "cover.png", "found")
            )
            carrier = Path(folder, "carrier" + usual_suffix(codec))
            self._work.key.save(key)
            message.write_bytes(self._work.message)
            shared = ["-f", "--key", key, "--model", codec.bundle.folder, "--engine", codec.engine.name]
            shared += ["--threads", codec.threads] if codec.threads else []
            embed = ["embed", *shared, "-i", message, "-o", carrier]
            if isinstance(codec, CoverCodec):
                Image.fromarray(self._cover).save(cover, compress_level=1)
                embed += ["--cover", cover]
            elif codec.spec.reads != "text":
                embed += ["--size", "{}x{}".format(*self._load.size)]
            for operation, line in zip(
                OPERATIONS, (embed, ["extract", *shared, carrier, "-o", found]), strict=True
            ):
                latency, peak = time_command(list(map(str, line)), self._calls or _COMMAND_CALLS)
                yield self._row(
                    "command",
                    operation,
                    latency,
                    peak_memory_mb=peak,
                    over_imports=latency.p50 / import_seconds(),
                )

    def _stages(self, call: Callable[[], object]) -> dict[str, float]:
        """The profiler sees only the calling thread."""
        threads, self._codec.threads = self._codec.threads, 1
        try:
            return time_by_stage(call)
        finally:
            self._codec.threads = threads

    def _row(self, interface: str, operation: str, latency: Latency, **extra: object) -> Row:
        rate = self._work.bits_per_second(latency)
        peer = _yardstick(self._codec.spec.reads == "text", self._codec.threads) if self._yardsticks else None
        return {
            "model": self._codec.name,
            "engine": self._codec.engine.name,
            "size": None if self._codec.spec.reads == "text" else "{}x{}".format(*self._load.size),
            "message_bytes": len(self._work.message),
            "interface": interface,
            "operation": operation,
            "calls": latency.calls,
            "p50_ms": 1000 * latency.p50,
            "p95_ms": 1000 * latency.p95,
            "p99_ms": 1000 * latency.p99,
            "total_seconds": latency.total,
            "bits_per_second": rate,
            "over_yardstick": peer and rate / peer[OPERATIONS.index(operation)],
            **dict.fromkeys(("peak_memory_mb", "over_imports", "stages")),
            **extra,
        }


def has_yardsticks() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


@cache
def _yardstick(for_text: bool, threads: int | None) -> list[float]:
    """The peer's bits a second, embedding and extracting."""
    if for_text:
        from stegokit.bench.text_yardstick import text_yardstick

        return [text_yardstick(threads or usable_cores())] * 2
    from stegokit.bench.yardsticks import IMAGE_YARDSTICK_BPP, image_yardstick

    seconds = image_yardstick(_YARDSTICK_SIDE, threads or usable_cores(), calls=3)
    return [IMAGE_YARDSTICK_BPP * _YARDSTICK_SIDE**2 / each for each in seconds]
