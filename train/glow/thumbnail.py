"""A multi-scale Glow over the thumbnail: the coarse grid of pixels from which a picture is upsampled."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegokit.train.glow.blocks import squeeze
from stegokit.train.glow.layers import ActNorm, glow_step, split_prior

_MARGIN = 0.02  # keeps the logits of black and white finite
_SPAN = 256 / (1 - 2 * _MARGIN)


class GlowLevel(nn.Module):
    """Squeeze, steps of flow, and a split that hands half the channels to the coarser levels.

    Latents are unsqueezed on the way out, so they have the shape of the input.
    """

    def __init__(self, channels: int, levels: int, steps: int, width: int) -> None:
        super().__init__()
        squeezed = 4 * channels
        layers = [layer for _ in range(steps) for layer in glow_step(squeezed, width)]
        self.layers: Any = nn.ModuleList([*layers, split_prior(squeezed)] if levels > 1 else layers)
        self.coarser = GlowLevel(squeezed // 2, levels - 1, steps, width) if levels > 1 else None

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = squeeze(x)
        by_position = torch.zeros_like(x[:, 0])
        for layer in self.layers:
            x, change = layer(x)
            by_position = by_position + change
        log_determinant = by_position.sum((1, 2))
        if self.coarser is not None:
            kept, factored_out = x.chunk(2, 1)
            kept, change = self.coarser(kept)
            x, log_determinant = torch.cat([kept, factored_out], 1), log_determinant + change
        return functional.pixel_shuffle(x, 2), log_determinant

    def inverse(self, latents: Tensor) -> Tensor:
        x = squeeze(latents)
        if self.coarser is not None:
            kept, factored_out = x.chunk(2, 1)
            x = torch.cat([self.coarser.inverse(kept), factored_out], 1)
        for layer in reversed(self.layers):
            x = layer.inverse(x)
        return functional.pixel_shuffle(x, 2)


class ThumbnailFlow(nn.Module):
    def __init__(self, levels: int, steps: int, width: int) -> None:
        super().__init__()
        self.glow = GlowLevel(3, levels, steps, width)

    def forward(self, thumbnail: Tensor) -> tuple[Tensor, Tensor]:
        """Latents and a log-determinant for each picture, for values from -0.5 to 255.5."""
        share = (thumbnail + 0.5) / _SPAN + _MARGIN
        above, below = share.log(), (1 - share).log()
        latents, log_determinant = self.glow(above - below)
        return latents, log_determinant - (above + below + math.log(_SPAN)).sum((1, 2, 3))

    def inverse(self, latents: Tensor) -> Tensor:
        """The thumbnail before rounding."""
        return (self.glow.inverse(latents).sigmoid() - _MARGIN) * _SPAN - 0.5

    @torch.no_grad()
    def initialise(self, thumbnails: Tensor) -> None:
        """Data-dependent initialisation: each actnorm standardises its input on this batch."""
        hooks = [
            layer.register_forward_pre_hook(lambda layer, inputs: layer.standardise(*inputs))
            for layer in self.modules()
            if isinstance(layer, ActNorm)
        ]
        self(thumbnails)
        for hook in hooks:
            hook.remove()
