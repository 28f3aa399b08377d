"""Exporting the JPEG family: one graph, which only the sender runs."""

from pathlib import Path

from torch import nn

from stegokit.carriers.jpeg.steering import GRAPH, TILE, TILES_AT_ONCE
from stegokit.export.bundles import identity_of, write_bundle, write_card
from stegokit.export.graphs import Graph, round_to_half
from stegokit.runtime.manifest import InputSpec, Record
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.jpeg import Task


def export(checkpoint: Checkpoint, data: Path, folder: Path) -> None:
    task = checkpoint.task()
    assert isinstance(task, Task)
    task.load_data(data)
    round_to_half(task.model)
    bundle = write_bundle(folder, identity_of(checkpoint), {GRAPH: _graph(task)}, task.model, Record())
    write_card(
        bundle,
        {"Receiver": "runs no network, and reads the carriers of any model of this family"},
        checkpoint,
    )


def graph_modules(task: Task) -> dict[str, nn.Module]:
    return {GRAPH: task.model}


def _graph(task: Task) -> Graph:
    batch, side = task.validation_batch(3), TILE + 2
    repeats = -(-side // batch["coefficients"].shape[2])
    tiles = batch["coefficients"].repeat(1, 1, repeats, repeats)[:, :, :side, :side].contiguous()
    steps = batch["steps"].contiguous()
    return Graph(
        task.model,
        {"coefficients": _input(side), "steps": _input(1)},
        ("errors",),
        ((tiles[:2], steps[:2]), (tiles[2:], steps[2:])),
        tolerance=1e-3,  # the samples' brightness cancels in the stem, and takes some precision with it
    )


def _input(side: int) -> InputSpec:
    most = (TILES_AT_ONCE, 64, side, side)
    return InputSpec(dtype="float32", min=(1, 64, side, side), opt=most, max=most)
