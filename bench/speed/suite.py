"""A model's speed through the API and the command, for `stegokit bench` and the pytest-benchmark suite."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import Image

from stegokit import Codec, CoverCodec, ModelError, load
from stegokit.bench.report.rows import Row
from stegokit.bench.sample import sample_cover
from stegokit.bench.speed.timing import Latency, import_seconds, measure, time_by_stage, time_command
from stegokit.bench.workload import EmbedOptions, Workload, full_length, pixels_of, usual_options
from stegokit.media.formats import suffix_of
from stegokit.parallel import usable_cores

SIZE = (512, 512)
_USUAL_SECONDS = 1.0  # for each operation, when the number of calls is not given
_COMMAND_CALLS = 3


class Case(NamedTuple):
    size: tuple[int, int] | None  # None: a generated picture's default
    message_bytes: int | None  # None: a full message

    def workload(self, codec: Codec, extra: EmbedOptions) -> Workload:
        options = usual_options(codec, sample_cover(self.size or SIZE), self.size)
        length = full_length(codec, options) if self.message_bytes is None else self.message_bytes
        work = Workload(codec, {**options, **extra}, np.random.default_rng(0).bytes(length))
        if work.extract() != work.message:
            raise ModelError(f"{codec.name} did not return the message that was being timed.")
        return work


def usual_cases(codec: Codec) -> list[Case]:
    """A small message and a large one."""
    if isinstance(codec, CoverCodec):
        capacity = full_length(codec, usual_options(codec, sample_cover(SIZE)))
        return [Case(SIZE, min(1000, capacity // 8)), Case((1600, 1250), None)]
    return [Case(None, 32), Case(SIZE, 1000 if codec.spec.reads == "text" else None)]


class Benchmark:
    def __init__(self, work: Workload, calls: int | None, *, baselines: bool) -> None:
        self._work, self._codec, self._calls, self._baselines = work, work.codec, calls, baselines
        is_text = self._codec.spec.reads == "text"
        self._size = None if is_text else "{1}x{0}".format(*pixels_of(work.carrier).shape)

    def through_api(self) -> Iterator[Row]:
        """With the graphs loaded and the carrier in memory."""
        work = profiled = self._work
        if self._codec.threads != 1:  # the profiler sees one thread
            serial = load(self._codec.bundle.folder, engine=self._codec.engine, threads=1)
            profiled = Workload(serial, work.options, work.message)
        calls = self._calls or int(np.clip(_USUAL_SECONDS / measure(work.embed, 1).total, 3, 100))
        for operation in ("embed", "extract"):
            latency = measure(getattr(work, operation), calls)
            yield self._row("api", operation, latency, stages=time_by_stage(getattr(profiled, operation)))

    def through_command(self) -> Iterator[Row]:
        """Each call is a cold start: a new process that reads its files and writes its result."""
        codec, work = self._codec, self._work
        with TemporaryDirectory() as name:
            key, message, found = (Path(name, file) for file in ("key", "message", "found"))
            carrier = Path(name, "carrier" + suffix_of(work.stego.format))
            work.key.save(key)
            message.write_bytes(work.message)
            shared = ["-f", "--key", key, "--model", codec.bundle.folder, "--engine", codec.engine.name]
            shared += ["--threads", codec.threads] if codec.threads else []
            flags = (_flag(option, value, Path(name, "cover")) for option, value in work.options.items())
            lines = {"embed": ["-i", message, "-o", carrier, *flags], "extract": [carrier, "-o", found]}
            for operation, line in lines.items():
                arguments = list(map(str, [operation, *shared, *line]))
                latency, peak = time_command(arguments, self._calls or _COMMAND_CALLS)
                over_imports = latency.p50 / import_seconds()
                yield self._row("command", operation, latency, peak_memory_mb=peak, over_imports=over_imports)

    def _row(self, interface: str, operation: str, latency: Latency, **extra: object) -> Row:
        codec, baseline = self._codec, None
        rate = 8 * len(self._work.message) * latency.calls / latency.total
        if self._baselines:
            from stegokit.bench.speed.baselines import discop, steganogan

            baseline = (discop if codec.spec.reads == "text" else steganogan)(codec.threads or usable_cores())
        return {
            "model": codec.name,
            "engine": codec.engine.name,
            "size": self._size,
            "message_bytes": len(self._work.message),
            "used_networks": self._work.stego.diagnostics.used_networks if operation == "embed" else None,
            "interface": interface,
            "operation": operation,
            "calls": latency.calls,
            **{f"{name}_ms": 1000 * getattr(latency, name) for name in ("p50", "p95", "p99")},
            "total_seconds": latency.total,
            "bits_per_second": rate,
            "over_baseline": baseline and rate / baseline[operation],
            **dict.fromkeys(("peak_memory_mb", "over_imports", "stages")),
            **extra,
        }


def _flag(option: str, value: object, file: Path) -> str:
    """A keyword of `embed` as the command takes it. A cover is written to `file`."""
    if isinstance(value, bytes):
        file.write_bytes(value)
    elif isinstance(value, np.ndarray):
        Image.fromarray(value).save(file, "PNG", compress_level=1)
    elif isinstance(value, tuple):
        value = "{}x{}".format(*value)
    name = option.replace("_", "-")
    return f"--no-{name}" if value is False else f"--{name}={file if option == 'cover' else value}"
