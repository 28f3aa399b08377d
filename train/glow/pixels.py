"""The fine levels of the flow, which double the thumbnail until it is the picture.

Sender and receiver see the same rounded pixels, so they work out the same warp for every sample.
Rounding then costs each latent only its place within a known interval, and disturbs no other.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegokit.train.glow.blocks import PLACES, interleave
from stegokit.train.glow.coupling import CONTRAST_FEATURES, PixelCoupling, Warp, contrast_features
from stegokit.train.rounding import round_half_up

FAR = 30.0  # stands for an infinite latent
# The row and column that each coupling fills in a 2x2 block, whose corner comes from the level above.
_ORDER = ((1, 1), (0, 1), (1, 0))

# Like `Settle`, after the level (0 is the finest) and the place in the block.
SettleAt = Callable[[int, tuple[int, int], int, Warp], Tensor]


class PixelLevel(nn.Module):
    def __init__(self, width: int, blocks: int, coarser_width: int | None) -> None:
        super().__init__()
        self.enlarge = None if coarser_width is None else nn.Conv2d(coarser_width, 4 * width, 1)
        inputs = (4 + 2 * CONTRAST_FEATURES, CONTRAST_FEATURES, CONTRAST_FEATURES)
        self.couplings = nn.ModuleList(PixelCoupling(count, width, blocks) for count in inputs)

    def forward(
        self, known: Tensor, state: Tensor | None, settle: Callable[[tuple[int, int], int, Warp], Tensor]
    ) -> tuple[Tensor, Tensor | None]:
        padded = functional.pad(known, (0, 1, 0, 1), mode="replicate")
        right, below, across = padded[..., :-1, 1:], padded[..., 1:, :-1], padded[..., 1:, 1:]
        guesses = ((known + right + below + across) / 4, (known + right) / 2, (known + below) / 2)
        colour = known / 64 - 2
        extremity = colour.abs().amax(1, keepdim=True)
        news = torch.cat(
            [colour, extremity, *(contrast_features(each - known) for each in (right, below))], 1
        )
        if self.enlarge is not None:
            state = functional.pixel_shuffle(self.enlarge(state), 2)
        filled = []
        for coupling, place, guess in zip(self.couplings, _ORDER, guesses, strict=True):
            state, pixels, error = coupling(state, news, guess, partial(settle, place))
            filled.append(pixels)
            if place != _ORDER[-1]:
                news = contrast_features(error)
        return _interleave(known, filled), state


class PixelFlow(nn.Module):
    """Latents have the shape of the picture: each lies where its sample does."""

    def __init__(self, widths: Sequence[int], blocks: int) -> None:
        super().__init__()
        self.stride: int = 2 ** len(widths)
        coarser = [*widths[1:], None]
        self.levels = nn.ModuleList(PixelLevel(a, blocks, b) for a, b in zip(widths, coarser, strict=True))

    def thumbnail(self, picture: Tensor) -> Tensor:
        return picture[..., :: self.stride, :: self.stride]

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and highest latents that round to each sample. The thumbnail's places allow any."""
        warps: dict[tuple[int, tuple[int, int], int], Warp] = {}

        def look_up(level: int, place: tuple[int, int], channel: int, warp: Warp) -> Tensor:
            warps[level, place, channel] = warp
            return _samples(picture, level, place)[:, channel : channel + 1]

        thumbnail = self.thumbnail(picture)
        self._grow(thumbnail, look_up)
        bounds = torch.cat([0 * thumbnail - FAR, 0 * thumbnail + FAR], 1)
        for level in reversed(range(len(self.levels))):
            filled = []
            for place in _ORDER:
                channels = (warps[level, place, channel] for channel in range(3))
                warp = Warp(*(torch.cat(field, 1) for field in zip(*channels, strict=True)))
                filled.append(_interval(warp, _samples(picture, level, place)))
            bounds = _interleave(bounds, filled)
        return bounds[:, :3], bounds[:, 3:]

    def inverse(self, thumbnail: Tensor, latents: Tensor) -> Tensor:
        """The 8-bit picture. Latents in the thumbnail's places are not used."""

        def draw(level: int, place: tuple[int, int], channel: int, warp: Warp) -> Tensor:
            return round_half_up(warp.value(_samples(latents, level, place)[:, channel : channel + 1]))

        return self._grow(thumbnail, draw)

    def _grow(self, known: Tensor, settle: SettleAt) -> Tensor:
        state = None
        for level in reversed(range(len(self.levels))):
            known, state = self.levels[level](known, state, partial(settle, level))
        return known


def _interval(warp: Warp, values: Tensor) -> Tensor:
    # Whatever lies past black or white is clipped to it.
    lower = torch.where(values < 0.5, -FAR, warp.latent(values - 0.5))
    upper = torch.where(values > 254.5, FAR, warp.latent(values + 0.5))
    return torch.cat([lower, upper], 1)


def _samples(picture: Tensor, level: int, place: tuple[int, int]) -> Tensor:
    row, column = place
    return picture[..., row << level :: 2 << level, column << level :: 2 << level]


def _interleave(corner: Tensor, filled: Sequence[Tensor]) -> Tensor:
    by_place = {(0, 0): corner, **dict(zip(_ORDER, filled, strict=True))}
    return interleave([by_place[place] for place in PLACES])
