from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import product

import click

from stegokit import Codec, CoverCodec
from stegokit.bench.report.rows import Row
from stegokit.bench.speed.suite import SIZE, Benchmark, Case, usual_cases
from stegokit.carriers.spec import parse_size
from stegokit.cli import extras, options, reports
from stegokit.cli.doctor import ENGINES
from stegokit.crypto.compression import MAX_MESSAGE_BYTES
from stegokit.registry import load, model_names
from stegokit.runtime.errors import EngineUnavailableError
from stegokit.runtime.precision import PRECISIONS

_CASE = "model engine size message_bytes operation"
_TABLES = (  # title, interface, and fields
    (
        "Through the API",
        "api",
        f"{_CASE} used_networks p50_ms p95_ms p99_ms total_seconds bits_per_second over_baseline",
    ),
    ("Through the command, from a cold start", "command", f"{_CASE} p50_ms over_imports peak_memory_mb"),
    ("Time by stage", "api", f"{_CASE} stages"),
    (
        "Graphs beside eager PyTorch",
        "graph",
        "model engine graph shape p50_ms eager_device eager_ms speed_up",
    ),
)


@click.command()
@click.option("--model", "-m", "models", multiple=True, help="An installed name or a bundle.  [default: all]")
@click.option("--engine", "engines", multiple=True, type=click.Choice(ENGINES), help="[default: all here]")
@click.option("--precision", type=click.Choice(PRECISIONS), help="fp16 needs a GPU and --no-command.")
@click.option("--size", type=parse_size, metavar="WxH", help="Size of a picture.")
@click.option("--bytes", "length", type=click.IntRange(0, MAX_MESSAGE_BYTES), help="Message length.")
@click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="A model's option: coder=greedy."
)
@click.option("--check-cover/--no-check-cover", default=True, help="As for embed.  [default: yes]")
@click.option("--calls", type=click.IntRange(1), help="[default: a second's worth, and at least 3]")
@click.option("--command/--no-command", default=True, help="Also time the command.  [default: yes]")
@click.option(
    "--baselines/--no-baselines",
    default=lambda: all(map(find_spec, ("torch", "transformers"))),
    help="Compare with SteganoGAN and Discop.  [default: with the train extra]",
)
@click.option("--graphs", is_flag=True, help="Also time each graph beside eager PyTorch.")
@options.threads
@options.as_json
def bench(
    models: tuple[str, ...],
    engines: tuple[str, ...],
    precision: str | None,
    size: tuple[int, int] | None,
    length: int | None,
    settings: tuple[str, ...],
    check_cover: bool,
    calls: int | None,
    command: bool,
    baselines: bool,
    graphs: bool,
    threads: int | None,
    as_json: bool,
) -> None:
    """Time a small and a large message with each model, or else the one that --size and --bytes give."""
    if precision and command:
        raise click.UsageError("The command that would be timed takes no --precision: give --no-command.")
    rows: list[Row] = []
    chosen = [Case(size or SIZE, length)] if size or length is not None else []
    with extras.needs_extra("train"):
        for codec in _codecs(models or model_names(), engines, threads, precision or "auto"):
            extra = dict(_parse_setting(codec, each) for each in settings)
            if isinstance(codec, CoverCodec) and not check_cover:
                extra["check_cover"] = False
            is_shipped = type(codec).__module__.startswith("stegokit.")  # a new process knows no others
            for case in chosen or usual_cases(codec):
                benchmark = Benchmark(case.workload(codec, extra), calls, baselines=baselines)
                rows += benchmark.through_api()
                if command and is_shipped:
                    rows += benchmark.through_command()
            if graphs:
                from stegokit.bench.speed.graphs import graph_rows

                rows += graph_rows(codec, calls or 20)
    if as_json:
        reports.report(rows, as_json)
        return
    for title, interface, fields in _TABLES:
        if table := [
            {name: row[name] for name in fields.split()} for row in rows if row["interface"] == interface
        ]:
            click.echo(f"{title}\n{reports.as_table(table)}\n")


def _codecs(
    models: Sequence[str], engines: Sequence[str], threads: int | None, precision: str
) -> Iterator[Codec]:
    """An engine that was asked for must run. Any other is passed over if it is not here."""
    for model, engine in product(models, engines or ENGINES):
        try:
            codec = load(model, engine=engine, threads=threads, precision=precision)
        except EngineUnavailableError:
            if engines:
                raise
            continue
        with codec:
            yield codec


def _parse_setting(codec: Codec, setting: str) -> tuple[str, object]:
    name, _, value = setting.partition("=")
    try:
        return name, {option.name: option.parse for option in codec.spec.options}[name](value)
    except (KeyError, ValueError):
        known = ", ".join(option.name for option in codec.spec.options) or "none"
        raise click.UsageError(f"{codec.name} cannot take --set {setting}. Its options: {known}.") from None
