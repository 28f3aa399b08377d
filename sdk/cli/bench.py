from collections.abc import Iterator, Sequence
from typing import Any

import click

from stegokit.bench.doctor import ENGINES
from stegokit.bench.suite import Benchmark, Load, has_yardsticks, usual_loads
from stegokit.bench.tables import Row, as_table
from stegokit.cli import extras, options, reports
from stegokit.crypto.compression import MAX_MESSAGE_BYTES
from stegokit.registry import load, model_names
from stegokit.runtime.errors import EngineUnavailableError

_LABELS = ("model", "engine", "size", "message_bytes", "operation")
_TABLES = {
    "Through the API": (
        "api",
        ("p50_ms", "p95_ms", "p99_ms", "total_seconds", "bits_per_second", "over_yardstick"),
    ),
    "Through the command, from a cold start": ("command", ("p50_ms", "over_imports", "peak_memory_mb")),
    "Time by stage": ("api", ("stages",)),
}


@click.command()
@click.option(
    "--model", "-m", "models", multiple=True, help="A shipped name or a bundle.  [default: all shipped]"
)
@click.option(
    "--engine", "engines", multiple=True, type=click.Choice(ENGINES), help="[default: all that are here]"
)
@options.size
@click.option("--bytes", "message_bytes", type=click.IntRange(0, MAX_MESSAGE_BYTES), help="Message length.")
@click.option("--calls", type=click.IntRange(1), help="[default: a second's worth, and at least 3]")
@click.option("--command/--no-command", default=True, help="Also time the command.  [default: yes]")
@click.option("--yardsticks/--no-yardsticks", default=has_yardsticks, help="[default: with the train extra]")
@options.threads
@options.as_json
def bench(
    models: tuple[str, ...],
    engines: tuple[str, ...],
    size: tuple[int, int] | None,
    message_bytes: int | None,
    calls: int | None,
    command: bool,
    yardsticks: bool,
    threads: int | None,
    as_json: bool,
) -> None:
    """Time a small and a large message with each model, or else the one that --size and --bytes give."""
    rows: list[Row] = []
    chosen = [Load(size or (512, 512), message_bytes)] if size or message_bytes is not None else []
    for codec in _codecs(models or model_names(), engines, threads):
        for each in chosen or usual_loads(codec):
            benchmark = Benchmark(codec, each, calls, yardsticks=yardsticks)
            with extras.needs_extra("train"):
                rows += [*benchmark.through_api(), *(benchmark.through_command() if command else ())]
    if as_json:
        reports.report(rows, as_json)
        return
    for title, (interface, figures) in _TABLES.items():
        if table := [
            {name: row[name] for name in _LABELS + figures} for row in rows if row["interface"] == interface
        ]:
            click.echo(f"{title}\n{as_table(table)}\n")


def _codecs(models: Sequence[str], engines: Sequence[str], threads: int | None) -> Iterator[Any]:
    """An engine that was asked for must run."""
    for model in models:
        for engine in engines or ENGINES:
            try:
                codec = load(model, engine=engine, threads=threads)
            except EngineUnavailableError:
                if engines:
                    raise
                continue
            with codec:
                yield codec
