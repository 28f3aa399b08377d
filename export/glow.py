"""A Glow checkpoint as a bundle: forward and inverse graphs for the thumbnail and for the pixel levels."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn

from stegokit.carriers.glow.flow import Flow
from stegokit.carriers.glow.settings import MAX_SIDE, possible_sides
from stegokit.export.bundles import identity_of, with_settings, write_bundle, write_card
from stegokit.export.glow_calibration import calibrate
from stegokit.export.glow_rewrites import finish
from stegokit.export.graphs import Graph, round_to_half
from stegokit.runtime.engines import open_engine
from stegokit.runtime.manifest import InputSpec, Record
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.glow import Task
from stegokit.train.glow.layers import InvertibleConv
from stegokit.train.glow.model import Glow

_PROFILE_BATCH = 2


class _Method(nn.Module):
    """One method of a module, as a module."""

    def __init__(self, owner: nn.Module, method: Callable[..., Any]) -> None:
        super().__init__()
        self.owner, self._method = owner, method

    def forward(self, first: Tensor, second: Tensor | None = None) -> Any:
        return self._method(self.owner, first) if second is None else self._method(self.owner, first, second)


def export(checkpoint: Checkpoint, data: Path, folder: Path) -> None:
    """`data` is not read: the receiver sees only the model's own pictures, so it is calibrated on those."""
    task = cast(Task, checkpoint.task())
    model, side_step = task.model, task.recipe.architecture.side_step
    round_to_half(model)
    bundle = write_bundle(folder, identity_of(checkpoint), graphs_of(model, side_step), model, Record())
    engine = open_engine(bundle, "cpu", threads=torch.get_num_threads())
    settings = calibrate(Flow(engine, model.pixels.stride), side_step, task.recipe.calibration_pictures)
    engine.close()
    facts = {"Sides": f"multiples of {side_step}, from {settings.sides[0]} to {settings.sides[-1]}"}
    for side in settings.rates:
        capacity = settings.capacity((side, side))
        facts[f"Capacity at {side}x{side}"] = f"{capacity:,} bytes, {8 * capacity / side**2:.2f} bits a pixel"
    write_card(with_settings(bundle, settings), facts, checkpoint)


def graph_modules(task: Task) -> dict[str, nn.Module]:
    graphs = graphs_of(task.model, task.recipe.architecture.side_step)
    return {name: graph.module for name, graph in graphs.items()}


@torch.no_grad()
def graphs_of(model: Glow, side_step: int) -> dict[str, Graph]:
    for layer in model.modules():
        if isinstance(layer, InvertibleConv):
            layer.freeze()
    least, pixels, thumbnail = possible_sides(side_step)[0], model.pixels, model.thumbnail
    generator = torch.Generator().manual_seed(0)
    shapes = ((1, 3, least, least), (2, 3, least + side_step, 2 * least))
    latents = [torch.randn(shape, generator=generator) for shape in shapes]
    pictures = [model.generate(each) for each in latents]

    def spec(stride: int) -> InputSpec:
        low, usual, high = (side // stride for side in (least, max(least, 128), MAX_SIDE))
        return InputSpec(
            dtype="float32",
            min=(1, 3, low, low),
            opt=(1, 3, usual, usual),
            max=(_PROFILE_BATCH, 3, high, high),
        )

    full, small = spec(1), spec(pixels.stride)
    thumbnails = [pixels.thumbnail(each) for each in pictures]
    return {
        "forward": _graph(pixels, {"picture": full}, ("lower", "upper"), pictures, fp16=True),
        "inverse": _graph(
            _Method(pixels, type(pixels).inverse),
            {"thumbnail": small, "latents": full},
            ("picture",),
            thumbnails,
            [_mid_interval_latents(model, each) for each in pictures],
            fp16=True,
        ),
        # The thumbnail's flow is deep, and overflows at half precision.
        "thumbnail_forward": _graph(
            _Method(thumbnail, lambda flow, values: flow(values)[0]),
            {"thumbnail": small},
            ("latents",),
            thumbnails,
        ),
        "thumbnail_inverse": _graph(
            _Method(thumbnail, type(thumbnail).inverse),
            {"latents": small},
            ("thumbnail",),
            [pixels.thumbnail(each) for each in latents],
        ),
    }


def _graph(
    module: nn.Module,
    inputs: dict[str, InputSpec],
    outputs: tuple[str, ...],
    *feeds: list[Tensor],
    fp16: bool = False,
) -> Graph:
    # Tracing with symbolic sizes takes minutes. No operator here holds a size, so the graph is traced at
    # one and its sizes made dynamic afterwards. The parity check runs it at another.
    examples = tuple(tuple(each.contiguous() for each in example) for example in zip(*feeds, strict=True))
    return Graph(
        module,
        inputs,
        outputs,
        examples,
        fp16=fp16,
        dynamic_shapes=(None,) * len(inputs),
        rewrite=finish,
    )


def _mid_interval_latents(model: Glow, picture: Tensor) -> Tensor:
    """Latents far from any rounding boundary, so that every engine turns them into this picture."""
    lower, upper = model.pixels(picture)
    middle: Tensor = (torch.maximum(lower, upper - 2) + torch.minimum(upper, lower + 2)) / 2
    return middle
