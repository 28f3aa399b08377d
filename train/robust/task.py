"""Training the robust preset on crops, with the band and the step that a whole picture has."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from stegokit.carriers.robust.qim import embedding_delta
from stegokit.carriers.robust.spectrum import frequency_order, with_headroom
from stegokit.media.distortions import rescale
from stegokit.media.pictures import Pixels
from stegokit.train.clpstnet.cover_task import CoverTask, comparison
from stegokit.train.images import load_images, random_crops
from stegokit.train.robust import channel
from stegokit.train.robust.networks import RobustDecoder, RobustEncoder
from stegokit.train.robust.recipe import RobustRecipe
from stegokit.train.robust.spectra import analyse, deblur, luma_of, receive, synthesise
from stegokit.train.rounding import to_8_bits
from stegokit.train.task import Batch, Loss

# Picture pixels per thumbnail pixel, down and across: mostly those of a 768x512 photograph.
_SCALES = ((2.7, 4.0), (4.0, 2.7), (2.7, 4.0), (2.7, 2.7), (3.3, 4.7))
_MAX_LLR = 3.5  # the LLR of a value exactly on a lattice point


class RobustTask(CoverTask):
    recipe: RobustRecipe

    def __init__(self, recipe: RobustRecipe) -> None:
        super().__init__(recipe, RobustEncoder(recipe.encoder), RobustDecoder(recipe.decoder), channels=1)

    def load_data(self, source: Path) -> None:
        self._crop_pixels = _pixels(self.recipe.crop, max(map(max, _SCALES)))
        self.photos = load_images(source, min_side=self._crop_pixels)
        # Compression removes the most signal from smooth pictures, so add enlarged, smoother ones.
        self.photos.train.extend([rescale(photo[:256, :256], 2) for photo in self.photos.train[::2]])

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        fill = rng.choice((1, 1, 1, 0.6, 0.3))
        return self._draw(self.photos.train, self.recipe.batch_size, _SCALES[step % len(_SCALES)], fill, rng)

    def forward(self, batch: Batch, step: int) -> Loss:
        cover, stego, loss = self._round_trip(batch, channel.random_distortions)
        loss.total = loss.total + self.adversarial_loss(cover, stego, step)
        return loss

    def validate(self) -> dict[str, float]:
        scores: dict[str, float] = {}
        for format, quality in (("JPEG", 50), ("WEBP", 75)):
            metrics = self._round_trip(self._validation_batch(64), _saved_as(format, quality))[2].metrics
            scores |= {
                "psnr": metrics["psnr"].item(),
                f"accuracy_{format.lower()}_{quality}": metrics["accuracy"].item(),
            }
        return scores

    def samples(self) -> dict[str, Tensor | str]:
        cover, stego, _ = self._round_trip(self._validation_batch(6), lambda picture: [picture])
        return {"cover, stego, difference": comparison(cover, stego)}

    def _validation_batch(self, count: int) -> Batch:
        batch = self._draw(self.photos.validation, count, _SCALES[0], 1, np.random.default_rng(0))
        return {name: tensor.to(self.device) for name, tensor in batch.items()}

    def _draw(
        self,
        photos: Sequence[Pixels],
        count: int,
        scale: tuple[float, float],
        fill: float,
        rng: np.random.Generator,
    ) -> Batch:
        recipe = self.recipe
        height, width = (_pixels(recipe.crop, each) for each in scale)
        crops = random_crops(photos, count, self._crop_pixels, rng)[..., :height, :width]
        exposure = torch.from_numpy(rng.choice((1, 1, 1, 1, 1, 1.5), (count, 1, 1, 1)))
        cover = torch.from_numpy(with_headroom((crops * exposure).clamp(max=255).byte().numpy())).float()
        used = fill * recipe.coefficients
        band = frequency_order(recipe.crop)[4 : 4 + round(used * (recipe.crop / recipe.side) ** 2)]
        step = (recipe.energy / used) ** 0.5
        bits = rng.integers(2, size=(count, len(band)), dtype=np.uint8)
        dither = rng.random(bits.shape, np.float32)
        wanted = np.zeros((count, recipe.crop**2), np.float32)
        wanted[:, band] = embedding_delta(
            analyse(luma_of(cover), recipe.crop).flatten(1).numpy()[:, band], bits, dither, step
        )
        arrays = {"wanted": wanted, "band": band, "bits": 1 - 2 * bits.astype(np.float32), "dither": dither}
        return {
            "cover": cover,
            "step": torch.tensor(step),
            **{name: torch.from_numpy(each) for name, each in arrays.items()},
        }

    def _round_trip(
        self, batch: Batch, send: Callable[[Tensor], list[Tensor]]
    ) -> tuple[Tensor, Tensor, Loss]:
        """Return the cover's and the stego's thumbnails, and the loss."""
        side, band, cover = self.recipe.crop, batch["band"], batch["cover"]
        # A step is about 1% of the largest coefficients, which half precision cannot resolve.
        with torch.autocast(cover.device.type, enabled=False):
            spectrum = analyse(luma_of(cover), side)
            thumbnail = synthesise(spectrum, side, side)
            change = self.model["encoder"](
                thumbnail, synthesise(batch["wanted"].view_as(spectrum), side, side)
            )
            stego = to_8_bits(cover + synthesise(analyse(change, side), *cover.shape[2:]))
            received = torch.cat([receive(part, side) for part in send(stego)])
            received = received + analyse(self.model["decoder"](synthesise(received, side, side)), side)
            values = deblur(received.flatten(1)[:, band], (spectrum.flatten(1) + batch["wanted"])[:, band])
            llrs = _MAX_LLR * torch.cos(2 * torch.pi * (values / batch["step"] - batch["dither"]))
        return thumbnail, thumbnail + change, self.score(thumbnail, thumbnail + change, llrs, batch["bits"])


def _saved_as(format: str, quality: int) -> Callable[[Tensor], list[Tensor]]:
    return lambda stego: [channel.real_codec(stego, format, quality)]


def _pixels(thumbnail_pixels: int, scale: float) -> int:
    return round(thumbnail_pixels * scale / channel.MACROBLOCK) * channel.MACROBLOCK
