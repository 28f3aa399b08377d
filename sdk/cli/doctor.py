import json
from dataclasses import asdict

import click

from stegokit.bench.doctor import ENGINES, examine
from stegokit.cli import options, reports
from stegokit.registry import model_names


@click.command()
@click.option("--model", "models", multiple=True, help="A shipped name or a bundle.  [default: all shipped]")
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
    chosen = tuple(dict.fromkeys(("cpu", *engines))) if engines else ENGINES
    report = examine(models or model_names(), chosen, threads)
    report.problems += [f"{name}: {report.absent.pop(name)}" for name in engines if name in report.absent]
    if as_json:
        click.echo(json.dumps(asdict(report), indent=2))
    else:
        for name in report.working:
            click.echo(f"{name}: loads")
        for name, reason in report.absent.items():
            click.echo(f"{name}: not here. {reason}")
        if report.crossings:
            click.echo()
            reports.report([asdict(crossing) for crossing in report.crossings], as_json=False)
        for problem in report.problems:
            click.echo(f"Problem: {problem}", err=True)
    return 2 if report.problems else 0
