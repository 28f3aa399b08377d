"""From a checkpoint to a bundle. Each family's module exposes `export(checkpoint, data, folder)`."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from stegokit.media.files import PathName, write_folder
from stegokit.runtime.bundle import Bundle
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.families import FAMILIES


def export_checkpoint(
    source: PathName, data: PathName, folder: PathName, *, overwrite: bool = False
) -> Bundle:
    """Write a bundle that `stegokit.load` opens.

    Args:
        source: A checkpoint, a training run's folder or a bundle.
        data: The training data. Its validation split is used to choose settings such as the code rate.
        folder: Where to write the bundle, whole or not at all.
        overwrite: Replace a bundle that is there.

    Raises:
        ModelError: The ONNX graphs differ from PyTorch, or the model cannot carry messages.
    """
    checkpoint = Checkpoint.load(source)
    with write_folder(folder, overwrite=overwrite) as draft:
        exporter_of(checkpoint.recipe.family).export(checkpoint, Path(data), draft)
    return Bundle.open(folder)


def exporter_of(family: str) -> ModuleType:
    return import_module(f"stegokit.export.{FAMILIES[family]}")
