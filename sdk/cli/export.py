from pathlib import Path
from tempfile import TemporaryDirectory

import click

from stegokit.cli import extras, options
from stegokit.errors import InputError
from stegokit.media.files import real_path, write_folder
from stegokit.registry import model_folder
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.manifest import MANIFEST_FILE


@click.command()
@click.argument("model", required=False)
@click.option("--from-hub", metavar="NAME", help="Export a causal language model from Hugging Face.")
@click.option(
    "--data", type=options.PATH, help="The training data. Its validation part calibrates a checkpoint."
)
@click.option("--to", "target", type=click.Choice(["onnx", "tensorrt"]), default="onnx", show_default=True)
@click.option("--precision", type=click.Choice(["fp32", "fp16"]), default="fp32", help="For TensorRT.")
@click.option("--output", "-o", type=options.PATH, required=True, help="Folder for the bundle.")
@options.force
def export(
    model: str | None,
    from_hub: str | None,
    data: Path | None,
    target: str,
    precision: str,
    output: Path,
    force: bool,
) -> None:
    """Export MODEL (a checkpoint, run folder, bundle or shipped name) to ONNX or TensorRT."""
    if (model is None) == (from_hub is None):
        raise click.UsageError("Give either MODEL or --from-hub.")
    if target == "onnx" and precision != "fp32":
        raise click.UsageError("--precision goes with --to tensorrt.")
    if model is not None and data is not None and real_path(model_folder(model)) == real_path(output):
        raise InputError(f"{output} is also the input, whose carriers a new export might not read.")
    with write_folder(output, overwrite=force) as draft:
        if target == "onnx":
            _to_bundle(model, from_hub, data, draft)
        else:
            with TemporaryDirectory() as scratch:
                _to_bundle(model, from_hub, data, Path(scratch))
                with extras.needs_extra("tensorrt"):
                    from stegokit.export.tensorrt import export_tensorrt

                export_tensorrt(Bundle.open(scratch), draft, precision=precision)
    click.echo(output)


def _to_bundle(model: str | None, from_hub: str | None, data: Path | None, folder: Path) -> None:
    if from_hub is not None:
        with extras.needs_extra("train"):
            from stegokit.export.hub import export_from_hub

        export_from_hub(from_hub, folder)
        return
    source = model_folder(str(model))
    if data is not None:
        with extras.needs_extra("train"):
            from stegokit.export.checkpoint import export_checkpoint

        export_checkpoint(source, data, folder)
    elif (source / MANIFEST_FILE).is_file():
        Bundle.open(source).copy_to(folder)
    else:
        raise click.UsageError("A checkpoint needs --data, to calibrate its capacity.")
