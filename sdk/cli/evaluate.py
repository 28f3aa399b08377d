from pathlib import Path

import click

from stegokit.bench.report.rows import cell
from stegokit.cli import extras, options, reports
from stegokit.media.files import real_path, write_folder
from stegokit.registry import load


@click.command()
@click.argument("model")
@click.option("--data", type=options.PATH, required=True, help="A folder or zip of images, or text files.")
@click.option("--output", "-o", type=options.PATH, help="Folder for the report.  [default: NAME-report]")
@click.option("--only", multiple=True, metavar="NAME", help="quality, detection, engines or one measurement.")
@click.option("--samples", type=click.IntRange(6), help="The most pictures or texts of each kind.")
@click.option(
    "--side", type=click.IntRange(64, 2048), help="Of what detectors see.  [default: 256; Glow 128]"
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
    only: tuple[str, ...],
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

        from stegokit.bench.report import page, study

    if threads:
        torch.set_num_threads(threads)
    codec = load(model, engine=engine, threads=threads)
    output = output or Path(f"{real_path(model).name}-report")
    with write_folder(output, overwrite=force, ours=lambda _: (page.JSON_FILE, page.PAGE_FILE)) as draft:
        chosen = study.Options(samples, side, None if no_judge else judge)
        with extras.needs_extra("evaluate"):
            found = study.evaluate(codec, data, chosen, only)
        found.save(draft)
    summary = "".join(f"{title}: {cell(finding)}\n" for title, finding in found.summary.items())
    tables = (f"{each.title}\n{reports.as_table(each.rows)}\n" for each in found.sections if each.rows)
    click.echo(found.to_json() if as_json else "\n".join([summary, *tables]))
    click.echo(f"{found.sections[-1].method} The report is {output / page.PAGE_FILE}.", err=True)
