"""Training the estimator: quantise photographs, and regress on the errors that this makes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stegokit.media.jpeg.compression import luma_steps
from stegokit.media.jpeg.dct import to_blocks
from stegokit.media.pictures import Pixels
from stegokit.train.images import grid, load_images
from stegokit.train.jpeg.network import RoundingEstimator
from stegokit.train.jpeg.recipe import JpegRecipe
from stegokit.train.task import Batch, Loss, Task

_VALIDATION_CROPS = 256
_BUSY_BLOCK = 12  # nonzero coefficients


class JpegTask(Task):
    model: RoundingEstimator
    recipe: JpegRecipe

    def __init__(self, recipe: JpegRecipe) -> None:
        super().__init__(recipe)
        self.model = RoundingEstimator(recipe.network)

    def load_data(self, source: Path) -> None:
        photos = load_images(source, min_side=self.recipe.crop + 8)
        self._train, self._validation = (
            [np.asarray(Image.fromarray(photo).convert("L")) for photo in part]
            for part in (photos.train, photos.validation)
        )

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        return self._quantised(self._train, self.recipe.batch_size, rng)

    def validation_batch(self, count: int) -> Batch:
        batch = self._quantised(self._validation, count, np.random.default_rng(0))
        return {name: tensor.to(self.device) for name, tensor in batch.items()}

    def forward(self, batch: Batch, step: int) -> Loss:
        coefficients, steps, errors = batch["coefficients"], batch["steps"], batch["errors"]
        # Changes go to the fine steps of busy blocks, and never to DC, so that is where a guess matters.
        busyness = ((coefficients[:, 1:] != 0).sum(1, keepdim=True) / _BUSY_BLOCK).clamp(0.05, 1)
        weights = busyness * (steps[:, 1:].amin(1, keepdim=True) / steps[:, 1:]).square()
        missed = (weights * (self.model(coefficients, steps) - errors)[:, 1:].square()).sum()
        share = missed / (weights * errors[:, 1:].square()).sum().clamp(min=1e-6)
        return Loss(share, {"variance_explained": 1 - share})

    def validate(self) -> dict[str, float]:
        metrics = self(self.validation_batch(_VALIDATION_CROPS), 0).metrics
        return {name: score.item() for name, score in metrics.items()}

    def samples(self) -> dict[str, Tensor | str]:
        batch = self.validation_batch(4)
        both = torch.cat([batch["errors"], self.model(batch["coefficients"], batch["steps"])])
        return {"rounding errors, and their estimates": grid(torch.pixel_shuffle(both, 8) + 0.5, 4)}

    def _quantised(self, photos: Sequence[Pixels], count: int, rng: np.random.Generator) -> Batch:
        crops = np.stack([self._crop(photos[index], rng) for index in rng.integers(len(photos), size=count)])
        qualities = rng.integers(*self.recipe.qualities, size=count, endpoint=True)
        steps = np.array([luma_steps(quality) for quality in qualities.tolist()], np.float32)[:, None, None]
        exact = to_blocks(crops.astype(np.float32) - np.float32(128)) / steps
        arrays = {"coefficients": exact.round(), "steps": steps, "errors": exact - exact.round()}
        return {name: torch.from_numpy(array).permute(0, 3, 1, 2) for name, array in arrays.items()}

    def _crop(self, photo: Pixels, rng: np.random.Generator) -> Pixels:
        """Off the grid of any JPEG that the photograph has been, and turned or mirrored."""
        side = self.recipe.crop
        top, left = (8 * rng.integers((length - side) // 8) + rng.integers(1, 8) for length in photo.shape)
        crop = np.rot90(photo[top : top + side, left : left + side], int(rng.integers(4)))
        return crop[:: rng.choice((1, -1))]
