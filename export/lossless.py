"""Exporting the lossless CLPSTNet presets, and finding the code rate that each needs."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from stegokit.carriers.lossless.canvas import ClpstnetSettings
from stegokit.carriers.lossless.codec import LosslessCodec
from stegokit.carriers.lossless.cover_model import GRAPH, PATCHES_AT_ONCE
from stegokit.coding.ldpc import MAX_RATE, MIN_RATE
from stegokit.errors import CapacityError
from stegokit.export.bundles import identity_of, with_settings, write_bundle, write_card
from stegokit.export.cover import CALIBRATION_COVERS, attempts_to_fill, picture_input
from stegokit.export.graphs import Graph, round_to_half
from stegokit.media.pictures import Pixels
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.manifest import InputSpec
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.images import random_crops
from stegokit.train.lossless import Task
from stegokit.train.lossless.cover_model import CoverModelGraph
from stegokit.train.rounding import to_8_bits

_RATES = (MAX_RATE, 0.85, 0.8, 0.75, 0.7, 0.6, 0.5, 0.4, 0.3, MIN_RATE)
_TILE = 128  # a tile's features then stay in the processor's cache
_CALIBRATION_SIDE = 256

logger = logging.getLogger(__name__)


class _OneAttemptCodec(LosslessCodec):
    """Calibration accepts only a first attempt, and later ones are slow."""

    _attempts = 1


def export(checkpoint: Checkpoint, data: Path, folder: Path) -> None:
    task = checkpoint.task()
    assert isinstance(task, Task)
    task.load_data(data)
    round_to_half(task.model)
    recipe = task.recipe
    settings = ClpstnetSettings(
        depth=recipe.depth,
        fill=recipe.fill or recipe.depth,
        keyed=recipe.keyed is not None,
        multiple=recipe.multiple,
        tile=_TILE + -_TILE % recipe.multiple,
        code_rate=None,
        tiled=recipe.high_pass,
    )
    graphs = _graphs(task) | ({GRAPH: _cover_model_graph(task)} if recipe.cover_model else {})
    bundle = write_bundle(folder, identity_of(checkpoint), graphs, task.model, settings)
    covers = [
        photo[:_CALIBRATION_SIDE, :_CALIBRATION_SIDE] for photo in task.photos.validation[:CALIBRATION_COVERS]
    ]
    write_card(bundle, {"Capacity": calibrate(bundle, settings, covers)}, checkpoint)


def calibrate(bundle: Bundle, settings: ClpstnetSettings, covers: Sequence[Pixels]) -> str:
    """Write the highest code rate that works into the manifest, or none, and describe the capacity."""
    for rate in _RATES:
        if _fills_first_time(with_settings(bundle, settings.model_copy(update={"code_rate": rate})), covers):
            return (
                f"{rate * settings.fill:.2f} bits a pixel: {settings.fill:g} planes at code rate {rate:.3f}"
            )
    with_settings(bundle, settings.model_copy(update={"code_rate": None}))
    logger.warning("This model cannot carry a message yet: train it for longer.")
    return "None: no code rate recovered the validation messages"


def _graphs(task: Task) -> dict[str, Graph]:
    recipe, rng = task.recipe, np.random.default_rng(0)
    crops = random_crops(task.photos.validation, 3, recipe.crop, rng)
    side = min(2 * recipe.multiple, recipe.crop)
    covers = (crops[:2, :, :side, :side].repeat(1, 1, 2, 3), crops[2:], crops[..., : recipe.multiple, :])
    encoder_examples: list[tuple[Tensor, ...]] = []
    decoder_examples: list[tuple[Tensor, ...]] = []
    for cover in covers:
        _, bits, *key = task.with_message(
            cover, np.full(len(cover), recipe.fill or recipe.depth), rng
        ).values()
        encoder_examples.append((cover, bits, *key))
        decoder_examples.append((to_8_bits(task.model["encoder"](cover, bits, *key)).detach(), *key))
    picture, planes = (picture_input(channels, recipe.multiple, _TILE) for channels in (3, recipe.depth))
    keyed = {"key": picture} if recipe.keyed else {}
    return {
        "encoder": Graph(
            task.model["encoder"],
            {"cover": picture, "bits": planes, **keyed},
            ("stego",),
            tuple(encoder_examples),
            fp16=bool(keyed),
        ),
        "decoder": Graph(
            task.model["decoder"],
            {"stego": picture, **keyed},
            ("soft",),
            tuple(decoder_examples),
            fp16=bool(keyed),
        ),
    }


def graph_modules(task: Task) -> dict[str, nn.Module]:
    cover_model = {GRAPH: CoverModelGraph(task.cover_model)} if task.recipe.cover_model else {}
    return dict(task.model.items()) | cover_model


def _cover_model_graph(task: Task) -> Graph:
    patches = task.validation_patches(256)
    values, channel = patches.shape[1], InputSpec(dtype="int32", min=(1,), opt=(1,), max=(1,))
    batch = (PATCHES_AT_ONCE, values)
    return Graph(
        CoverModelGraph(task.cover_model),
        {"patches": InputSpec(dtype="float32", min=(1, values), opt=batch, max=batch), "channel": channel},
        ("probabilities", "log_scale"),
        tuple(
            (patches[:count], torch.tensor([number], dtype=torch.int32))
            for number, count in enumerate((32, 1, 256, 7))
        ),
        tolerance=2e-3,  # a narrow distribution magnifies the rounding of sums of pixel values
    )


def _fills_first_time(bundle: Bundle, covers: Sequence[Pixels]) -> bool:
    with _OneAttemptCodec(bundle, "cpu") as codec, suppress(CapacityError):
        # A decoder's levels differ in quality, and each level's share of the bits peaks when it is just full.
        fill = codec.settings.fill
        shares = [1, *(planes / fill for planes in (3, 6) if codec.settings.keyed and planes < fill)]
        return all(attempts == 1 for share in shares for attempts in attempts_to_fill(codec, covers, share))
    return False
