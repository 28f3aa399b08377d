"""Training a Glow by maximum likelihood."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from stegokit.media.pictures import Pixels
from stegokit.train.glow.model import Glow
from stegokit.train.glow.muon import Muon
from stegokit.train.glow.recipe import GlowRecipe
from stegokit.train.images import as_batch, centre, grid, load_images, random_crops
from stegokit.train.task import Batch, Loss, Task

_MAX_VALIDATION = 256
_THUMBNAILS_A_PICTURE = 5  # in a batch: thumbnails are cheap, and decide a picture's overall look


class GlowTask(Task):
    model: Glow
    recipe: GlowRecipe

    def __init__(self, recipe: GlowRecipe) -> None:
        super().__init__(recipe)
        self.model = Glow(recipe.architecture)

    def load_data(self, source: Path) -> None:
        data = load_images(source, min_side=self.recipe.side, exclude=self.recipe.exclude)
        self._train = [self._shrunk(picture) for picture in data.train]
        self._validation = data.validation[:_MAX_VALIDATION]

    def initialise(self) -> None:
        thumbnails = self._thumbnails(256, np.random.default_rng(self.recipe.seed))
        self.model.thumbnail.initialise(thumbnails.to(self.device))

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        return {
            "pictures": self._crops(self.recipe.batch_size, rng),
            "thumbnails": self._thumbnails(_THUMBNAILS_A_PICTURE * self.recipe.batch_size, rng),
        }

    def forward(self, batch: Batch, step: int) -> Loss:
        bits = self.model.bits_per_dim(batch["pictures"], batch["thumbnails"])
        return Loss(bits, {"bits_per_dim": bits})

    def validate(self) -> dict[str, float]:
        return {"bits_per_dim": self.bits_per_dim(self._validation)}

    def as_trained(self, picture: Pixels) -> Pixels:
        """The centre crop, at the training scale and size."""
        return centre(self._shrunk(picture), self.recipe.side)

    @torch.no_grad()
    def bits_per_dim(self, pictures: Sequence[Pixels]) -> float:
        crops = as_batch([self.as_trained(picture) for picture in pictures])
        generator = torch.Generator().manual_seed(0)
        bits = sum(
            len(batch) * self.model.bits_per_dim(batch, self.model.pixels.thumbnail(batch), generator).item()
            for batch in crops.to(self.device).split(8)
        )
        return bits / len(crops)

    def samples(self) -> dict[str, Tensor | str]:
        side = self.recipe.side
        latents = torch.randn(32, 3, side, side, generator=torch.Generator().manual_seed(0))
        return {"samples": grid(self.model.generate(latents.to(self.device)), 8) / 255}

    def optimisers(self) -> list[torch.optim.Optimizer]:
        decay = self.recipe.weight_decay
        optimisers: list[torch.optim.Optimizer] = []
        # Each flow gets its own optimisers, and so its own gradient clipping. The thumbnail's is less stable.
        for flow, share in ((self.model.pixels, 1), (self.model.thumbnail, 0.5)):
            rate = share * self.recipe.learning_rate
            hidden, rest = list[nn.Parameter](), list[nn.Parameter]()
            for name, parameter in flow.named_parameters():
                (hidden if parameter.ndim == 4 and ".head." not in name else rest).append(parameter)
            optimisers.append(Muon(hidden, rate, decay))
            optimisers.append(torch.optim.AdamW(rest, rate / 2, (0.9, 0.99), weight_decay=0, fused=True))
        return optimisers

    def _crops(self, count: int, rng: np.random.Generator) -> Tensor:
        crops = random_crops(self._train, count, self.recipe.side, rng)
        if self.recipe.rotate:
            return torch.stack([crop.rot90(int(rng.integers(4)), (1, 2)) for crop in crops])
        return crops

    def _thumbnails(self, count: int, rng: np.random.Generator) -> Tensor:
        # Any offset of the coarse grid serves, which gives each picture many thumbnails.
        top, left = rng.integers(self.model.pixels.stride, size=2)
        return self.model.pixels.thumbnail(self._crops(count, rng)[..., top:, left:]).contiguous()

    def _shrunk(self, picture: Pixels) -> Pixels:
        height, width, _ = picture.shape
        if self.recipe.shrink_to is None or min(width, height) <= self.recipe.shrink_to:
            return picture
        factor = self.recipe.shrink_to / min(width, height)
        size = round(width * factor), round(height * factor)
        return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.LANCZOS))
