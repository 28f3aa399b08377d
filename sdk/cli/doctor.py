"""Which engines run on this machine, and whether messages cross between them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from timeit import timeit

import click

from stegokit import Bundle, Codec, StegoError
from stegokit.bench.report.rows import Row
from stegokit.bench.sample import sample_cover
from stegokit.bench.workload import Workload, usual_options
from stegokit.cli import options, reports
from stegokit.registry import load, model_folder, model_names
from stegokit.runtime.engines import ACCELERATED_ENGINES
from stegokit.runtime.errors import EngineUnavailableError
from stegokit.runtime.precision import offered_precisions
from stegokit.runtime.requirements import package_clash

ENGINES = ("cpu", *ACCELERATED_ENGINES)
_COVER_SIZE, _GENERATED_SIZE = (256, 256), (128, 128)


@click.command()
@click.option("--model", "models", multiple=True, help="An installed name or a bundle.  [default: all]")
@click.option(
    "--engine",
    "engines",
    multiple=True,
    type=click.Choice(ENGINES),
    help="Must work; is crossed with cpu.  [default: all that are here]",
)
@options.threads
@options.as_json
def doctor(models: tuple[str, ...], engines: tuple[str, ...], threads: int | None, as_json: bool) -> int:
    """List the engines, and pass a message between every two that work."""
    found = _Findings(problems=[clash] if (clash := package_clash()) else [])
    for model in models or model_names():
        with ExitStack() as stack:
            chosen = tuple(dict.fromkeys(("cpu", *engines))) if engines else ENGINES
            found.cross(model, found.open_all(model, chosen, threads, stack))
    missing = [f"{name}: {found.absent.pop(name)}" for name in engines if name in found.absent]
    found.working = list(dict.fromkeys(found.working))
    found.problems = list(dict.fromkeys(found.problems + missing))
    if as_json:
        click.echo(json.dumps(asdict(found), indent=2))
    else:
        for name in found.working:
            click.echo(f"{name}: loads")
        for name, reason in found.absent.items():
            click.echo(f"{name}: not here. {reason}")
        if found.crossings:
            click.echo(f"\n{reports.as_table(found.crossings)}")
        for problem in found.problems:
            click.echo(f"Problem: {problem}", err=True)
    return 2 if found.problems else 0


@dataclass
class _Findings:
    """An engine that is not installed, or has no GPU, is `absent`. That is not one of the `problems`."""

    working: list[str] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)
    crossings: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def open_all(
        self, model: str, engines: Sequence[str], threads: int | None, stack: ExitStack
    ) -> dict[str, Codec]:
        """The model on each engine and precision that works."""
        codecs, offered = {}, offered_precisions(Bundle.open(model_folder(model)))
        for engine in engines:
            for precision in ("fp32",) if engine == "cpu" else offered:
                label = engine if precision == "fp32" else f"{engine} {precision}"
                try:
                    codec = load(model, engine=engine, threads=threads, precision=precision)
                    codecs[label] = stack.enter_context(codec)
                except EngineUnavailableError as error:
                    self.absent[label] = str(error)
                    break
                except StegoError as error:
                    self.problems.append(f"{label}: {error}")
        self.working += codecs
        return codecs

    def cross(self, model: str, codecs: Mapping[str, Codec]) -> None:
        """Embed a full message on each, and extract it on all. The second call of each kind is timed."""
        for sender, codec in codecs.items():
            try:
                work = Workload(codec, usual_options(codec, sample_cover(_COVER_SIZE), _GENERATED_SIZE))
                sent = {"message_bytes": len(work.message), "embed_ms": 1000 * timeit(work.embed, number=1)}
            except StegoError as error:
                self.problems.append(f"{model} cannot embed on {sender}: {error}")
                continue
            for receiver, other in codecs.items():
                if fault := work.fault(other):
                    self.problems.append(f"{model} lost a message from {sender} to {receiver}: {fault}")
                read = {"extract_ms": 1000 * timeit(partial(work.fault, other), number=1), "exact": not fault}
                self.crossings.append(
                    {"model": model, "sender": sender, "receiver": receiver, **sent, **read}
                )
