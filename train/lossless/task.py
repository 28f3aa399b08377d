"""Training the CLPSTNet models whose carriers are saved without loss."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from stegokit.media.pictures import Pixels
from stegokit.train.clpstnet.cover_task import CoverTask, comparison
from stegokit.train.images import random_crops
from stegokit.train.lossless.networks import (
    HighPassDecoder,
    HighPassEncoder,
    KeyedDecoder,
    KeyedEncoder,
    PlainDecoder,
    PlainEncoder,
)
from stegokit.train.lossless.recipe import ClpstnetRecipe
from stegokit.train.rounding import to_8_bits
from stegokit.train.task import Batch, Loss

_VALIDATION_CROPS = 32


class ClpstnetTask(CoverTask):
    recipe: ClpstnetRecipe

    def __init__(self, recipe: ClpstnetRecipe) -> None:
        encoder: nn.Module
        decoder: nn.Module
        if recipe.keyed:
            encoder = KeyedEncoder(recipe.depth, recipe.encoder, recipe.keyed.encoder_head)
            decoder = KeyedDecoder(recipe.depth, recipe.decoder, recipe.keyed.decoder_head)
        elif recipe.high_pass:
            encoder = HighPassEncoder(recipe.depth, recipe.encoder)
            decoder = HighPassDecoder(recipe.depth, recipe.decoder)
        else:
            encoder = PlainEncoder(recipe.depth, recipe.encoder)
            decoder = PlainDecoder(recipe.depth, recipe.decoder)
        super().__init__(recipe, encoder, decoder, channels=3)

    def load_data(self, source: Path) -> None:
        super().load_data(source)
        self._easiest_first = sorted(
            self.photos.train, key=_detail, reverse=self.recipe.easiest == "detailed"
        )

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        recipe, stage = self.recipe, self.recipe.stage(step)
        photos = self._easiest_first[: max(1, round(stage.easiest_share * len(self._easiest_first)))]
        cover = random_crops(photos, recipe.batch_size, recipe.crop, rng)
        if recipe.clipped_share:
            chosen = torch.from_numpy(rng.random(len(cover)) < recipe.clipped_share)
            cover[chosen] = _clipped(cover[chosen], rng)
        planes = np.full(len(cover), min(stage.planes or recipe.depth, recipe.depth), float)
        if recipe.keyed:
            # Vary the message length, and shuffle one cover so that no bit depends on its neighbours.
            planes *= rng.uniform(0.2, 1.2, len(cover))
            cover[0] = cover.flatten()[rng.integers(cover.numel(), size=cover[0].shape)]
        return self.with_message(cover, planes, rng)

    def with_message(self, cover: Tensor, planes: np.ndarray, rng: np.random.Generator) -> Batch:
        """Fill `planes[i]` bit planes of cover `i` at random, and add a random key plane if keyed."""
        shape = (len(cover), self.recipe.depth, *cover.shape[2:])
        reach = planes[:, None, None, None] + rng.random((len(cover), 1, *cover.shape[2:]))
        bits = (1 - 2 * rng.integers(2, size=shape)) * (np.arange(1, shape[1] + 1)[:, None, None] <= reach)
        batch = {"cover": cover, "bits": torch.from_numpy(bits).float()}
        if self.recipe.keyed:
            batch["key"] = torch.from_numpy(rng.integers(256, size=cover.shape)).float()
        return batch

    def forward(self, batch: Batch, step: int) -> Loss:
        share = self.recipe.frozen_norm_share
        if share and step >= (1 - share) * self.recipe.steps:
            # A few crops' statistics are noisy, so the weights settle on those that inference uses.
            for module in self.model.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        stego, loss = self._round_trip(batch)
        loss.total = loss.total + self.adversarial_loss(batch["cover"], stego, step)
        return loss

    def validate(self) -> dict[str, float]:
        _, loss = self._round_trip(self._validation_batch(_VALIDATION_CROPS))
        return {name: score.item() for name, score in loss.metrics.items()}

    def samples(self) -> dict[str, Tensor | str]:
        batch = self._validation_batch(4)
        return {"cover, stego, difference": comparison(batch["cover"], self._round_trip(batch)[0])}

    def _validation_batch(self, count: int) -> Batch:
        rng = np.random.default_rng(0)
        cover = random_crops(self.photos.validation, count, self.recipe.crop, rng)
        batch = self.with_message(cover, np.full(count, self.recipe.fill or self.recipe.depth), rng)
        return {name: tensor.to(self.device) for name, tensor in batch.items()}

    def _round_trip(self, batch: Batch) -> tuple[Tensor, Loss]:
        encoder, decoder = self.model["encoder"], self.model["decoder"]
        cover, bits = batch["cover"], batch["bits"]
        if not (self.recipe.keyed and isinstance(encoder, KeyedEncoder)):
            stego = to_8_bits(encoder(cover, bits))
            return stego, self.score(cover, stego, decoder(stego), bits)
        unrounded, proposals, least = encoder.embed(cover, bits, batch["key"])
        stego = to_8_bits(unrounded)
        loss = self.score(cover, stego, decoder(stego, batch["key"]), bits)
        # The bit loss is periodic in a sample's value, so alone it leaves the encoder in local minima.
        loss.metrics["guide"] = (proposals - least).square().mean()
        loss.total = loss.total + self.recipe.keyed.guide * loss.metrics["guide"]
        return stego, loss


def _clipped(covers: Tensor, rng: np.random.Generator) -> Tensor:
    """Crops pushed to black, white or a saturated colour, which photographs alone show too seldom."""
    shift = rng.integers(-255, 256, (len(covers), 3, 1, 1))
    shift = np.where(rng.random((len(covers), 1, 1, 1)) < 0.6, shift[:, :1], shift)
    return (covers + torch.from_numpy(shift)).clamp(0, 255)


def _detail(photo: Pixels) -> float:
    return float(np.abs(np.diff(photo[::4].astype(np.int16), axis=1)).mean())
