"""Exporting the robust preset, and finding the strength and capacity at which it survives real codecs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from stegokit.carriers.robust.bands import RobustSettings
from stegokit.carriers.robust.codec import FULL_SIZE, RobustCodec
from stegokit.coding.ldpc import MAX_RATE, MIN_RATE
from stegokit.crypto.frames import TAG_BYTES, message_room
from stegokit.errors import CapacityError, ModelError
from stegokit.export.bundles import identity_of, with_settings, write_bundle, write_card
from stegokit.export.cover import CALIBRATION_COVERS, attempts_to_fill, picture_input
from stegokit.export.graphs import Graph, round_to_half
from stegokit.media.pictures import Pixels, mirrored_to
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.manifest import Record
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.images import random_crops
from stegokit.train.robust import Recipe, Task

_FAINTER_DB = (1.5, 1.25, 1.0, 0.75, 0.5, 0.25)  # PSNR above the recipe's
_BYTES_STEP = 32


def export(checkpoint: Checkpoint, data: Path, folder: Path) -> None:
    """Write a bundle to `folder`, calibrated on the validation photographs in `data`."""
    task = checkpoint.task()
    assert isinstance(task, Task)
    task.load_data(data)
    round_to_half(task.model)
    bundle = write_bundle(folder, identity_of(checkpoint), _graphs(task), task.model, Record())
    covers = [mirrored_to(photo, FULL_SIZE) for photo in task.photos.validation[:CALIBRATION_COVERS]]
    for settings in _candidates(task.recipe):
        bundle = with_settings(bundle, settings)
        if _usual_strength_suffices(bundle, covers):
            room = message_room(settings.coefficients, settings.code_rate)
            found = f"{room} bytes in 768x512 or more, at code rate {settings.code_rate:.3f}"
            write_card(bundle, {"Capacity": found}, checkpoint)
            return
    raise ModelError(
        "No message survives JPEG and WebP on the validation photographs: lower the recipe's psnr."
    )


def _candidates(recipe: Recipe) -> Iterator[RobustSettings]:
    """Settings in order of preference: rising strength at full capacity, then falling capacity."""
    fainter = [(recipe.message_bytes, gain) for gain in _FAINTER_DB]
    shorter = [(length, 0.0) for length in range(recipe.message_bytes, 0, -_BYTES_STEP)]
    for length, gain in fainter + shorter:
        # The spare half bit keeps rounding from costing a byte.
        rate = (8 * (length + TAG_BYTES) + 0.5) / recipe.coefficients
        yield RobustSettings(
            side=recipe.side,
            coefficients=recipe.coefficients,
            energy=recipe.energy / 10 ** (gain / 10),
            code_rate=min(MAX_RATE, max(MIN_RATE, rate)),
        )


def _graphs(task: Task) -> dict[str, Graph]:
    recipe = task.recipe
    crops = random_crops(task.photos.validation, 3, recipe.crop, np.random.default_rng(0)).mean(
        1, keepdim=True
    )
    covers = (crops[:2, :, : 4 * recipe.multiple], crops[2:].repeat(1, 1, 2, 2))
    draws = torch.Generator().manual_seed(0)
    thumbnail = picture_input(1, recipe.multiple, recipe.side)
    return {
        "encoder": Graph(
            task.model["encoder"],
            {"cover": thumbnail, "wanted": thumbnail},
            ("change",),
            tuple((cover, 2 * torch.randn(cover.shape, generator=draws)) for cover in covers),
            fp16=True,
        ),
        "decoder": Graph(
            task.model["decoder"],
            {"stego": thumbnail},
            ("repair",),
            tuple((cover,) for cover in covers),
            fp16=True,
        ),
    }


def _usual_strength_suffices(bundle: Bundle, covers: Sequence[Pixels]) -> bool:
    """Every cover must take a full message, and two in three of them without added strength."""
    with RobustCodec(bundle, "cpu") as codec, suppress(CapacityError):
        return 3 * list(attempts_to_fill(codec, covers)).count(1) >= 2 * len(covers)
    return False
