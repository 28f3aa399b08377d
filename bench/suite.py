"""`stegokit bench`: a model's speed through the API and the command, beside the yardsticks."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from stegokit.bench.exchange import full_load
from stegokit.bench.latency import Latency
from stegokit.bench.processes import import_seconds, time_command
from stegokit.bench.sample import sample_cover
from stegokit.bench.speed import measure_speed
from stegokit.bench.stages import time_by_stage
from stegokit.bench.tables import Row
from stegokit.images import Pixels
from stegokit.keys import Key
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
    if codec.writes_text:
        return [Load((1, 1), 32), Load((1, 1), 1000)]
    if not codec.takes_cover:
        return [Load((codec.settings.sides[0],) * 2, 32), Load((512, 512), None)]
    return [
        Load((512, 512), min(1000, codec.capacity(sample_cover((512, 512))) // 8)),
        Load((1600, 1250), None),
    ]


class Benchmark:
    def __init__(self, codec: Any, load: Load, calls: int | None, *, yardsticks: bool) -> None:
        self._codec, self._load, self._calls, self._yardsticks = codec, load, calls, yardsticks
        self._cover: Pixels = sample_cover(load.size)
        self._where, most = full_load(codec, self._cover, load.size)
        self._message = np.random.default_rng(0).bytes(
            most if load.message_bytes is None else load.message_bytes
        )
        self._key = Key.generate()

    def through_api(self) -> Iterator[Row]:
        """With the graphs loaded and the carrier in memory."""
        embed = partial(self._codec.embed, self._message, self._key, **self._where)
        stego, start = embed(), time.perf_counter()
        embed()
        calls = self._calls or int(np.clip(_USUAL_SECONDS / (time.perf_counter() - start), 3, 100))
        speed = measure_speed(self._codec, self._cover, len(self._message), calls)
        extract = partial(self._codec.extract, stego.pixels if self._where else stego.text, self._key)
        threads, self._codec.threads = self._codec.threads, 1
        stages = [time_by_stage(call) for call in (embed, extract)]
        self._codec.threads = threads
        for operation, latency, shares in zip(OPERATIONS, (speed.embed, speed.extract), stages, strict=True):
            yield self._row("api", operation, latency, stages=shares)

    def through_command(self) -> Iterator[Row]:
        """Each call is a cold start: a new process that reads its files and writes its result."""
        codec = self._codec
        with TemporaryDirectory() as folder:
            key, message, cover, found = (
                Path(folder, name) for name in ("key", "message", "cover.png", "found")
            )
            carrier = Path(folder, "carrier" + codec.usual_suffix)
            self._key.save(key)
            message.write_bytes(self._message)
            shared = ["-f", "--key", key, "--model", codec.bundle.folder, "--engine", codec.engine.name]
            shared += ["--threads", codec.threads] if codec.threads else []
            embed = ["embed", *shared, "-i", message, "-o", carrier]
            if codec.takes_cover:
                Image.fromarray(self._cover).save(cover, compress_level=1)
                embed += ["--cover", cover]
            elif not codec.writes_text:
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

    def _row(self, interface: str, operation: str, latency: Latency, **extra: object) -> Row:
        rate = 8 * len(self._message) * latency.calls / latency.total
        peer = _yardstick(self._codec.writes_text, self._codec.threads) if self._yardsticks else None
        return {
            "model": self._codec.name,
            "engine": self._codec.engine.name,
            "size": "{}x{}".format(*self._load.size) if self._where else None,
            "message_bytes": len(self._message),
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
