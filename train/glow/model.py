"""The whole flow: a Glow draws a thumbnail, and pixel couplings upsample it to the picture."""

import math

import torch
from torch import Tensor, nn

from stegokit.train.glow.pixels import PixelFlow
from stegokit.train.glow.recipe import Architecture
from stegokit.train.glow.thumbnail import ThumbnailFlow
from stegokit.train.rounding import round_half_up


class Glow(nn.Module):
    """Pictures are floats from 0 to 255, with channels first."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.thumbnail = ThumbnailFlow(
            architecture.glow_levels, architecture.glow_steps, architecture.glow_width
        )
        self.pixels = PixelFlow(architecture.pixel_widths, architecture.pixel_blocks)

    def bits_per_dim(
        self, pictures: Tensor, thumbnails: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """The mean code length: exact for the pixel levels, and a dequantised bound for the thumbnail.

        `thumbnails` are those of `pictures` or, in training, a larger batch of the same kind.
        """
        noise = torch.rand(thumbnails.shape, generator=generator).to(thumbnails) - 0.5
        latents, log_determinant = self.thumbnail(thumbnails + noise)
        coarse = log_determinant - (latents.square() + math.log(2 * math.pi)).sum((1, 2, 3)) / 2
        fine = log_normal_mass(*self.pixels(pictures)).sum((1, 2, 3))
        bits: Tensor = -(coarse.mean() + fine.mean()) / (pictures[0].numel() * math.log(2))
        return bits

    def generate(self, latents: Tensor) -> Tensor:
        thumbnails = round_half_up(self.thumbnail.inverse(self.pixels.thumbnail(latents)))
        return self.pixels.inverse(thumbnails, latents)


def log_normal_mass(lower: Tensor, upper: Tensor) -> Tensor:
    """ln(Φ(upper) - Φ(lower)), mirrored to the negative side, where Φ keeps its precision."""
    mirrored = lower + upper > 0
    outer = torch.special.log_ndtr(torch.where(mirrored, -upper, lower))
    inner: Tensor = torch.special.log_ndtr(torch.where(mirrored, -lower, upper))
    return inner + (-torch.expm1((outer - inner).clamp(max=-1e-7))).log()
