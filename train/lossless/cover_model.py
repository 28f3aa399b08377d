"""The cover model: the distribution of one sample, given the rest of the 5x5 pixels around it.

It is a small multilayer perceptron that gives a mixture of two logistic distributions. Red, green, blue and
grey each have their own weights. Patches are rows of 75 values from 0 to 255, pixel by pixel.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from stegokit.carriers.lossless.cover_model import GREY, PATCH_SIDE

CHANNELS = GREY + 1
_MIDDLE = PATCH_SIDE // 2
_VALUES = 3 * PATCH_SIDE**2
_COMPONENTS = 2


class Mixture(NamedTuple):
    """Each has an axis for the components, and then one for the patches."""

    weights: Tensor
    offsets: Tensor  # the sample's value less each component's mean
    log_scales: Tensor

    def probabilities(self, steps: Tensor) -> Tensor:
        """Of the values that lie these consecutive whole steps from the sample's."""
        edges = torch.cat([steps - 0.5, steps[-1:] + 0.5]).reshape(-1, *[1] * self.offsets.ndim)
        below = torch.sigmoid((self.offsets + edges) * torch.exp(-self.log_scales))
        return ((below[1:] - below[:-1]) * self.weights).sum(-2)


class CoverModel(nn.Module):
    features: Tensor
    error: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        features, error = map(torch.stack, zip(*map(_fixed_features, range(CHANNELS)), strict=True))
        self.register_buffer("features", features, persistent=False)
        self.register_buffer("error", error, persistent=False)
        self.filters = _weights(width, _VALUES, 0.9)
        self.predictor = _weights(1, _VALUES, 0)
        self.first, self.first_bias = _weights(width, width + 1, 1), _weights(width, 1, 0)
        self.second, self.second_bias = _weights(width, width, 1), _weights(width, 1, 0)
        self.last, self.last_bias = _weights(3 * _COMPONENTS, width, 0.1), _weights(3 * _COMPONENTS, 1, 0)
        self.last_bias.data[:, -_COMPONENTS:, 0] = torch.tensor([-2.0, -1.0])

    def layers(self) -> list[Tensor]:
        """The weights by channel, with the fixed features folded into the first layer."""
        linear = torch.cat([self.error - self.predictor @ self.features, self.filters @ self.features], 1)
        return [linear, self.first, self.first_bias, self.second, self.second_bias, self.last, self.last_bias]

    def forward(self, patches: Tensor) -> Tensor:
        """For colour patches: the bits that the model needs for the middle sample, by channel."""
        pixels = patches.reshape(len(patches), -1, 3)
        grey = (pixels @ patches.new_tensor([[0.299] * 3, [0.587] * 3, [0.114] * 3])).round()
        by_channel = torch.stack([pixels, pixels, pixels, grey]).flatten(2)
        (probability,) = predict(self.layers(), by_channel).probabilities(patches.new_zeros(1))
        middle = torch.cat([pixels[:, PATCH_SIDE**2 // 2].T, grey[None, :, PATCH_SIDE**2 // 2, 0]])
        unclipped = (middle > 0) & (middle < 255)  # the sender never asks about the others
        return -(torch.log2(probability + 1e-5) * unclipped).sum(1) / unclipped.sum(1).clamp(min=1)


class CoverModelGraph(nn.Module):
    """What the sender runs, on patches of one channel."""

    steps: Tensor

    def __init__(self, model: CoverModel) -> None:
        super().__init__()
        self.layers = nn.ParameterList(layer.detach() for layer in model.layers())
        self.register_buffer("steps", torch.tensor([-1.0, 0.0, 1.0]))

    def forward(self, patches: Tensor, channel: Tensor) -> tuple[Tensor, Tensor]:
        """Return the probabilities of one less, the sample's value and one more; and the log scale."""
        mixture = predict([layer.index_select(0, channel).squeeze(0) for layer in self.layers], patches)
        return mixture.probabilities(self.steps), (mixture.weights * mixture.log_scales).sum(0)


def predict(layers: list[Tensor], patches: Tensor) -> Mixture:
    """Patches lie along the last axis inside, where engines broadcast fastest."""
    linear, first, first_bias, second, second_bias, last, last_bias = layers
    error, responses = (linear @ patches.mT).split([1, linear.shape[-2] - 1], -2)
    # Dividing by the local contrast lets one small network serve faint and strong texture.
    contrast = responses.abs().mean(-2, keepdim=True) + 0.2
    log_contrast = contrast.log()
    hidden = torch.relu(first @ torch.cat([responses / contrast, log_contrast], -2) + first_bias)
    hidden = hidden + torch.relu(second @ hidden + second_bias)
    logits, shifts, log_scales = (last @ hidden + last_bias).split(_COMPONENTS, -2)
    return Mixture(
        logits.softmax(-2), error - shifts * (contrast / 2), (log_scales + log_contrast).clamp(-3, 4)
    )


def _fixed_features(channel: int) -> tuple[Tensor, Tensor]:
    """Matrices that give a patch's features, none of which reads the sample; and a first guess's error."""
    patches = torch.eye(_VALUES).reshape(-1, PATCH_SIDE, PATCH_SIDE, 3)
    before, after = _MIDDLE - 1, _MIDDLE + 1
    level = patches[:, [before, after, _MIDDLE, _MIDDLE], [_MIDDLE, _MIDDLE, before, after]].mean(1)
    detail = (patches - level[:, None, None]).flatten(1, 2)
    own, second, third = detail.roll(-channel, -1).unbind(-1)
    if channel == GREY:
        second = third = torch.zeros_like(own)
    # A photograph's colours vary together, so the other two predict most of this one's detail.
    shared = (second + third) / 2
    own = own - shared
    error = own[:, PATCH_SIDE**2 // 2].clone()
    own[:, PATCH_SIDE**2 // 2] = 0
    return torch.cat([shared / 4, own, second - third], 1).T, error[None]


def _weights(outputs: int, inputs: int, gain: float) -> nn.Parameter:
    return nn.Parameter(torch.randn(CHANNELS, outputs, inputs) * gain / inputs**0.5)
