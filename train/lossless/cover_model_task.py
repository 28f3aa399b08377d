"""Trains the cover model beside the encoder and decoder, with a loss and an optimiser of its own."""

from pathlib import Path

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from stegokit.carriers.lossless.cover_model import GREY, PATCH_SIDE
from stegokit.media.pictures import Pixels
from stegokit.runtime.manifest import Record
from stegokit.train.lossless.cover_model import CoverModel
from stegokit.train.lossless.recipe import ClpstnetRecipe
from stegokit.train.lossless.resampling import varied_tiles
from stegokit.train.lossless.task import ClpstnetTask
from stegokit.train.task import Batch, Loss

_TILES_PER_PHOTO, _MOST_TILES = 24, 20_000
_VALIDATION_PATCHES = 8192
_NAME = "cover_model"


class CoverModelPlan(Record):
    width: PositiveInt = 40
    patches: PositiveInt = 1024  # in a step
    learning_rate: PositiveFloat = 5e-3
    alone: bool = False  # leave the encoder and decoder as they are, so that their carriers stay readable


class LosslessRecipe(ClpstnetRecipe):
    cover_model: CoverModelPlan | None = None  # without it, the bundle borrows an installed one


class LosslessTask(ClpstnetTask):
    recipe: LosslessRecipe

    def __init__(self, recipe: LosslessRecipe) -> None:
        super().__init__(recipe)
        # It is stored under the encoder, as a part of the sender: no receiver depends on it.
        sender = self.model["encoder"]
        sender.register_load_state_dict_pre_hook(_make_cover_model_optional)
        if recipe.cover_model:
            sender.add_module(_NAME, CoverModel(recipe.cover_model.width))

    @property
    def cover_model(self) -> CoverModel:
        model = self.model["encoder"].get_submodule(_NAME)
        assert isinstance(model, CoverModel)
        return model

    def load_data(self, source: Path) -> None:
        super().load_data(source)
        self._tiles: Pixels | None = None  # made for the first batch, since export needs none

    def optimisers(self) -> list[torch.optim.Optimizer]:
        optimisers = super().optimisers()
        if plan := self.recipe.cover_model:
            own = list(self.cover_model.parameters())
            taken = set(own)
            for group in optimisers[0].param_groups:
                group["params"] = [each for each in group["params"] if each not in taken]
            optimisers.append(torch.optim.Adam(own, plan.learning_rate, fused=True))
        return optimisers

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        if not (plan := self.recipe.cover_model):
            return super().batch(step, rng)
        if self._tiles is None:
            self._tiles = _tiles_of(self.photos.train, self.recipe.seed)
        batch = {} if plan.alone else super().batch(step, rng)
        return batch | {"patches": _random_patches(self._tiles, plan.patches, rng)}

    def forward(self, batch: Batch, step: int) -> Loss:
        if not (plan := self.recipe.cover_model):
            return super().forward(batch, step)
        loss = Loss(batch["patches"].new_zeros(())) if plan.alone else super().forward(batch, step)
        with torch.autocast(self.device.type, enabled=False):  # half precision would blur the pixel values
            bits = self.cover_model(batch["patches"])
        return Loss(loss.total + bits.mean(), loss.metrics | {"sample_bits": bits[:GREY].mean()})

    def validate(self) -> dict[str, float]:
        scores = super().validate()
        if self.recipe.cover_model:
            bits = self.cover_model(self.validation_patches(_VALIDATION_PATCHES).to(self.device))
            scores["sample_bits"] = bits[:GREY].mean().item()
        return scores

    def validation_patches(self, count: int) -> Tensor:
        return _random_patches(_tiles_of(self.photos.validation, 0), count, np.random.default_rng(0))


def _tiles_of(photos: list[Pixels], seed: int) -> Pixels:
    return varied_tiles(photos, min(_MOST_TILES, _TILES_PER_PHOTO * len(photos)), np.random.default_rng(seed))


def _random_patches(tiles: Pixels, count: int, rng: np.random.Generator) -> Tensor:
    windows = sliding_window_view(tiles, (1, PATCH_SIDE, PATCH_SIDE, 3))
    chosen = windows[tuple(rng.integers(length, size=count) for length in windows.shape[:3])]
    return torch.from_numpy(chosen.reshape(count, -1)).float()


def _make_cover_model_optional(sender: nn.Module, saved: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Saved weights may lack a cover model that the recipe has, or have one that it lacks."""
    wanted = {prefix + name: value for name, value in sender.state_dict().items() if name.startswith(_NAME)}
    for name, value in wanted.items():
        saved.setdefault(name, value)
    if not wanted:
        for name in [name for name in saved if name.startswith(prefix + _NAME)]:
            del saved[name]
