from pathlib import Path

import click

from stegokit.cli import extras, options
from stegokit.registry import model_folder


@click.command()
@click.argument("recipe")
@click.option(
    "--data", type=options.PATH, required=True, help="A folder or zip file of images, or text files."
)
@click.option("--output", "-o", type=options.PATH, required=True, help="Folder for the checkpoint and logs.")
@click.option("--steps", type=click.IntRange(1), help="Replaces the recipe's number of steps.")
@click.option("--resume", is_flag=True, help="Continue the checkpoint in the output folder.")
@click.option(
    "--from", "start", metavar="MODEL", help="Start from a shipped model, a bundle or a checkpoint."
)
@options.threads
def train(
    recipe: str,
    data: Path,
    output: Path,
    steps: int | None,
    resume: bool,
    start: str | None,
    threads: int | None,
) -> None:
    """Train a model. RECIPE is a TOML file or the name of a shipped recipe."""
    with extras.needs_extra("train"):
        import torch

        from stegokit.train import families, loop

    if threads:
        torch.set_num_threads(threads)
    plan = families.load_recipe(recipe, **({"steps": steps} if steps else {}))
    click.echo(
        loop.train(plan, data, output, resume=resume, start_from=model_folder(start) if start else None)
    )
