"""From a checkpoint to a bundle. Each family's module exposes `export(checkpoint, data, folder)`."""

from importlib import import_module
from pathlib import Path

from stegokit.media.files import PathName, write_folder
from stegokit.runtime.bundle import Bundle
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.families import FAMILIES


def export_checkpoint(
    source: PathName, data: PathName, folder: PathName, *, overwrite: bool = False
) -> Bundle:
    """Export a checkpoint, run folder or bundle, calibrated on the validation part of `data`."""
    checkpoint = Checkpoint.load(source)
    with write_folder(folder, overwrite=overwrite) as draft:
        family = import_module(f"stegokit.export.{FAMILIES[checkpoint.recipe.family]}")
        family.export(checkpoint, Path(data), draft)
    return Bundle.open(folder)
