"""A coupling that acts on pixels directly, conditioned on pixels that are already rounded."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stegokit.train.glow.layers import zeroed

CONTRAST_FEATURES = 8  # ONNX Runtime's fast convolutions need channels in fours
_RED, _GREEN, _BLUE = range(3)


class JohnsonSU(NamedTuple):
    """Johnson's S_U transform between a sample's value and its latent: affine, with skew and heavy tails."""

    centre: Tensor
    spread: Tensor
    tail: Tensor
    skew: Tensor

    def latent(self, value: Tensor) -> Tensor:
        return torch.asinh((value - self.centre) / self.spread) / self.tail - self.skew

    def value(self, latent: Tensor) -> Tensor:
        return self.centre + self.spread * torch.sinh((latent + self.skew) * self.tail)


# Returns one channel's 8-bit values: looked up in a known picture, or computed from latents when sampling.
GetValues = Callable[[int, JohnsonSU], Tensor]


def contrast_features(difference: Tensor) -> Tensor:
    """Colour differences as network inputs, in opponent colours: linear, soft-clipped and log-magnitude."""
    red, green, blue = difference.split(1, 1)
    opponent = torch.cat([green, 2 * (red - green), 2 * (blue - green)], 1)
    magnitude = opponent.abs()
    of_green, of_red, of_blue = magnitude.split(1, 1)
    sizes = torch.cat([of_green, (of_red + of_blue) / 2], 1)
    return torch.cat([opponent / 24, opponent / (magnitude + 4), (sizes + 1).log() / 2 - 0.7], 1)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(width, width, 3, padding=1)
        self.mix = nn.Conv2d(width, width, 1)
        nn.init.normal_(self.mix.weight, std=0.2 * width**-0.5)

    def forward(self, state: Tensor) -> Tensor:
        change: Tensor = self.mix(self.spatial(state).relu())
        return state + change


class PixelCoupling(nn.Module):
    """Predicts one pixel of every 2x2 block: green, then red given green, then blue given both."""

    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        super().__init__()
        self.read = nn.Conv2d(inputs, width, 3, padding=1)
        self.blocks = nn.Sequential(*(Residual(width) for _ in range(blocks)))
        self.head = zeroed(nn.Conv2d(width, 18, 1))

    def forward(
        self, state: Tensor | None, features: Tensor, prediction: Tensor, get_values: GetValues
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Update the hidden state with `features`, and refine `prediction`, an average of known neighbours.

        Returns the new state, the pixels, and their error against the refined prediction.
        """
        projected = self.read(features)
        hidden: Tensor = self.blocks(projected if state is None else projected + state)
        shifts, log_scales, tails, skews, centre_gain, scale_gain = self.head(hidden).float().split(3, 1)
        # The gains set how an earlier channel's error moves a later one's centre and scale.
        tails = 0.05 + 1.5 * (tails - 0.5).sigmoid()
        tail, skew, log_scale = tails.split(1, 1), skews.split(1, 1), (log_scales + 1).split(1, 1)
        centre_gains, scale_gains = centre_gain.split(1, 1), scale_gain.split(1, 1)

        def step(channel: int, centre: Tensor, scale: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            value = get_values(
                channel, JohnsonSU(centre, scale / tail[channel], tail[channel], skew[channel])
            )
            error = value - centre.clamp(0, 255)
            return value, error, (1 + error.abs() / scale).log() - 0.5

        # Shifts are in units of the local contrast, which green's scale measures.
        contrast = _bounded_exp(log_scale[_GREEN] + 1)
        red_shift, green_shift, blue_shift = shifts.split(1, 1)
        shifts = torch.cat([green_shift + 0.4 * red_shift, green_shift, green_shift + 0.4 * blue_shift], 1)
        prediction = prediction + contrast * shifts
        centre = prediction.split(1, 1)

        green, green_error, green_log_error = step(_GREEN, centre[_GREEN], contrast)
        red, red_error, red_log_error = step(
            _RED,
            centre[_RED] + (1 + centre_gains[0]) * green_error,
            _bounded_exp(log_scale[_RED] + scale_gains[0] * green_log_error),
        )
        blue, _, _ = step(
            _BLUE,
            centre[_BLUE] + (1 + centre_gains[1]) * green_error + centre_gains[2] * red_error,
            _bounded_exp(
                log_scale[_BLUE] + scale_gains[1] * green_log_error + scale_gains[2] * red_log_error
            ),
        )
        pixels = torch.cat([red, green, blue], 1)
        return hidden, pixels, pixels - prediction.clamp(0, 255)


def _bounded_exp(log_scale: Tensor) -> Tensor:
    return log_scale.clamp(-3, 5).exp()
