"""Glow's invertible layers (Kingma and Dhariwal, 2018).

Each maps towards the latents in `forward`, with the log-determinant for one position of the grid or,
where that depends on the input, for each position. `inverse` maps back.
"""

import torch
from torch import Tensor, nn

_MAX_LOG_SCALE = 2.0  # unbounded scales are what makes Glow's inverse overflow


def zeroed(conv: nn.Conv2d) -> nn.Conv2d:
    """A last layer starts at zero, so that its coupling starts as the identity."""
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv


def _spatial(inputs: int, outputs: int) -> nn.Conv2d:
    # Training grids are so small that every position is near an edge. Zero padding would reveal the edge, and
    # a network that relies on that draws saturated noise in the interior of a larger picture.
    return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate")


class ActNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(channels, 1, 1))
        self.log_scale = nn.Parameter(torch.zeros(channels, 1, 1))

    @torch.no_grad()
    def standardise(self, x: Tensor) -> None:
        """Give this batch zero mean and unit variance in each channel."""
        deviation, mean = torch.std_mean(x, (0, 2, 3))
        self.shift.copy_(-mean[:, None, None])
        self.log_scale.copy_(-deviation.clamp(min=0.01).log()[:, None, None])

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return (x + self.shift) * self.log_scale.exp(), self.log_scale.sum()

    def inverse(self, y: Tensor) -> Tensor:
        return y * (-self.log_scale).exp() - self.shift


class InvertibleConv(nn.Module):
    """A 1x1 convolution that starts as a random rotation."""

    frozen_inverse: Tensor | None
    frozen_log_determinant: Tensor | None

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(channels, channels)))
        self.register_buffer("frozen_inverse", None, persistent=False)
        self.register_buffer("frozen_log_determinant", None, persistent=False)

    @torch.no_grad()
    def freeze(self) -> None:
        """Precompute the inverse and log-determinant, which ONNX lacks. The weight must then stay fixed."""
        self.frozen_inverse, self.frozen_log_determinant = self._inverse(), self._log_determinant()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        frozen = self.frozen_log_determinant
        y = torch.conv2d(x, self.weight[..., None, None])
        return y, self._log_determinant() if frozen is None else frozen

    def inverse(self, y: Tensor) -> Tensor:
        return torch.conv2d(y, self._inverse() if self.frozen_inverse is None else self.frozen_inverse)

    def _inverse(self) -> Tensor:
        return self.weight.double().inverse().to(self.weight.dtype).contiguous()[..., None, None]

    def _log_determinant(self) -> Tensor:
        return self.weight.slogdet()[1]


class AffineCoupling(nn.Module):
    """Shifts and scales the second half of the channels as `network` predicts from the first."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        kept, changed = x.chunk(2, 1)
        shift, log_scale = self._predict(kept)
        return torch.cat([kept, (changed - shift) * log_scale.exp()], 1), log_scale.sum(1)

    def inverse(self, y: Tensor) -> Tensor:
        kept, changed = y.chunk(2, 1)
        shift, log_scale = self._predict(kept)
        return torch.cat([kept, changed * (-log_scale).exp() + shift], 1)

    def _predict(self, kept: Tensor) -> tuple[Tensor, Tensor]:
        shift, raw = self.network(kept).chunk(2, 1)
        return shift, _MAX_LOG_SCALE * torch.tanh(raw / _MAX_LOG_SCALE)


def glow_step(channels: int, width: int) -> list[nn.Module]:
    network = nn.Sequential(
        _spatial(channels // 2, width),
        nn.ReLU(),
        nn.Conv2d(width, width, 1),
        nn.ReLU(),
        zeroed(_spatial(width, channels)),
    )
    return [ActNorm(channels), InvertibleConv(channels), AffineCoupling(network)]


def split_prior(channels: int) -> AffineCoupling:
    """Glow's split prior: standardises the factored-out channels by a Gaussian predicted from the rest."""
    return AffineCoupling(zeroed(_spatial(channels // 2, channels)))
