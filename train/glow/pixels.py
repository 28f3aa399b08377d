"""The fine levels of the flow, which double the thumbnail until it is the picture.

Sender and receiver see the same rounded pixels, so they compute the same transform for every sample.
Rounding a sample then blurs its own latent within a known interval, and affects no other latent.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegokit.train.glow.blocks import BLOCK_OFFSETS, interleave
from stegokit.train.glow.coupling import CONTRAST_FEATURES, JohnsonSU, PixelCoupling, contrast_features
from stegokit.train.rounding import round_half_up

LATENT_LIMIT = 30.0  # stands for an infinite latent
# The row and column that each coupling fills in a 2x2 block, whose corner comes from the level above.
_ORDER = ((1, 1), (0, 1), (1, 0))

# `GetValues`, with two more leading arguments: the level (0 is the finest) and the offset in the block.
GetValuesAt = Callable[[int, tuple[int, int], int, JohnsonSU], Tensor]


class PixelLevel(nn.Module):
    def __init__(self, width: int, blocks: int, coarser_width: int | None) -> None:
        super().__init__()
        self.enlarge = None if coarser_width is None else nn.Conv2d(coarser_width, 4 * width, 1)
        inputs = (4 + 2 * CONTRAST_FEATURES, CONTRAST_FEATURES, CONTRAST_FEATURES)
        self.couplings = nn.ModuleList(PixelCoupling(count, width, blocks) for count in inputs)

    def forward(
        self,
        known: Tensor,
        state: Tensor | None,
        get_values: Callable[[tuple[int, int], int, JohnsonSU], Tensor],
    ) -> tuple[Tensor, Tensor | None]:
        padded = functional.pad(known, (0, 1, 0, 1), mode="replicate")
        right, below, diagonal = padded[..., :-1, 1:], padded[..., 1:, :-1], padded[..., 1:, 1:]
        predictions = ((known + right + below + diagonal) / 4, (known + right) / 2, (known + below) / 2)
        colour = known / 64 - 2
        extremity = colour.abs().amax(1, keepdim=True)
        features = torch.cat(
            [colour, extremity, *(contrast_features(each - known) for each in (right, below))], 1
        )
        if self.enlarge is not None:
            state = functional.pixel_shuffle(self.enlarge(state), 2)
        filled = []
        for coupling, offset, prediction in zip(self.couplings, _ORDER, predictions, strict=True):
            state, pixels, error = coupling(state, features, prediction, partial(get_values, offset))
            filled.append(pixels)
            if offset != _ORDER[-1]:
                features = contrast_features(error)
        return _interleave(known, filled), state


class PixelFlow(nn.Module):
    """Latents have the shape of the picture: one for each sample, at the same position."""

    def __init__(self, widths: Sequence[int], blocks: int) -> None:
        super().__init__()
        self.stride: int = 2 ** len(widths)
        coarser = [*widths[1:], None]
        self.levels = nn.ModuleList(PixelLevel(a, blocks, b) for a, b in zip(widths, coarser, strict=True))

    def thumbnail(self, picture: Tensor) -> Tensor:
        return picture[..., :: self.stride, :: self.stride]

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and highest latents that round to each sample. Those at the thumbnail are unbounded."""
        transforms: dict[tuple[int, tuple[int, int], int], JohnsonSU] = {}

        def look_up(level: int, offset: tuple[int, int], channel: int, transform: JohnsonSU) -> Tensor:
            transforms[level, offset, channel] = transform
            return _samples(picture, level, offset)[:, channel : channel + 1]

        thumbnail = self.thumbnail(picture)
        self._upsample(thumbnail, look_up)
        bounds = torch.cat([0 * thumbnail - LATENT_LIMIT, 0 * thumbnail + LATENT_LIMIT], 1)
        for level in reversed(range(len(self.levels))):
            filled = []
            for offset in _ORDER:
                channels = (transforms[level, offset, channel] for channel in range(3))
                transform = JohnsonSU(*(torch.cat(field, 1) for field in zip(*channels, strict=True)))
                filled.append(_interval(transform, _samples(picture, level, offset)))
            bounds = _interleave(bounds, filled)
        return bounds[:, :3], bounds[:, 3:]

    def inverse(self, thumbnail: Tensor, latents: Tensor) -> Tensor:
        """The 8-bit picture. Latents at the thumbnail's positions are not used."""

        def draw(level: int, offset: tuple[int, int], channel: int, transform: JohnsonSU) -> Tensor:
            return round_half_up(transform.value(_samples(latents, level, offset)[:, channel : channel + 1]))

        return self._upsample(thumbnail, draw)

    def _upsample(self, known: Tensor, get_values: GetValuesAt) -> Tensor:
        state = None
        for level in reversed(range(len(self.levels))):
            known, state = self.levels[level](known, state, partial(get_values, level))
        return known


def _interval(transform: JohnsonSU, values: Tensor) -> Tensor:
    # Values past 0 or 255 are clipped, so the intervals of those two are unbounded.
    lower = torch.where(values < 0.5, -LATENT_LIMIT, transform.latent(values - 0.5))
    upper = torch.where(values > 254.5, LATENT_LIMIT, transform.latent(values + 0.5))
    return torch.cat([lower, upper], 1)


def _samples(picture: Tensor, level: int, offset: tuple[int, int]) -> Tensor:
    row, column = offset
    return picture[..., row << level :: 2 << level, column << level :: 2 << level]


def _interleave(corner: Tensor, filled: Sequence[Tensor]) -> Tensor:
    by_offset = {(0, 0): corner, **dict(zip(_ORDER, filled, strict=True))}
    return interleave([by_offset[offset] for offset in BLOCK_OFFSETS])
