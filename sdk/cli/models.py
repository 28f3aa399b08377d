import click

from stegokit.cli import options, reports
from stegokit.registry import model_folder, model_names
from stegokit.runtime.bundle import read_manifest


@click.command()
@options.as_json
def models(as_json: bool) -> None:
    """List the installed models."""
    manifests = (read_manifest(model_folder(name)) for name in model_names())
    reports.report(
        [each.model_dump(include={"name", "version", "description"}) for each in manifests], as_json
    )
