from pathlib import Path

import click

from stegokit.bench.tables import as_table
from stegokit.cli import extras, options
from stegokit.media.files import real_path, write_folder
from stegokit.registry import load

_PARTS = ("quality", "detection")


@click.command()
@click.argument("model")
@click.option(
    "--data", type=options.PATH, required=True, help="A folder or zip file of images, or text files."
)
@click.option("--output", "-o", type=options.PATH, help="Folder for the report.  [default: NAME-report]")
@click.option("--only", type=click.Choice(_PARTS), help="Detection is by far the slower part.")
@click.option("--samples", type=click.IntRange(6), help="The most pictures or texts of each kind.")
@click.option(
    "--side",
    type=click.IntRange(64, 2048),
    help="Of the pictures that detectors see.  [default: 256; Glow 128]",
)
@click.option(
    "--judge", default="openai-community/gpt2", show_default=True, help="Scores text. Is downloaded."
)
@click.option("--no-judge", is_flag=True, help="Leave the judge out, and so stay offline.")
@options.engine
@options.threads
@options.force
@options.as_json
def evaluate(
    model: str,
    data: Path,
    output: Path | None,
    only: str | None,
    samples: int | None,
    side: int | None,
    judge: str,
    no_judge: bool,
    engine: str,
    threads: int | None,
    force: bool,
    as_json: bool,
) -> None:
    """Measure MODEL's capacity, quality and detectability, into a JSON file and a page."""
    with extras.needs_extra("evaluate"):
        import torch

        from stegokit.bench.evaluation import report, run, study

    if threads:
        torch.set_num_threads(threads)
    codec = load(model, engine=engine, threads=threads)
    output = output or Path(f"{real_path(model).name}-report")
    with write_folder(output, overwrite=force, ours=lambda _: (report.JSON_FILE, report.PAGE_FILE)) as draft:
        chosen = study.Options(samples, side, None if no_judge else judge)
        found = run.evaluate(codec, data, chosen, [only] if only else _PARTS)
        found.save(draft)
    tables = (f"{each.title}\n{as_table(each.rows)}\n" for each in found.sections if each.rows)
    click.echo(found.to_json() if as_json else "\n".join(tables))
    click.echo(f"{found.sections[-1].method} The report is {output / report.PAGE_FILE}.", err=True)
