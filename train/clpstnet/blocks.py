"""The convolutional blocks of CLPSTNet."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def detail(picture: Tensor) -> Tensor:
    """A high-pass filter: each sample less its 3x3 mean, squashed so that edges saturate."""
    return torch.tanh((picture - functional.avg_pool2d(picture, 3, 1, 1)) / 8)


def conv_unit(inputs: int, outputs: int, kernel: int, *, dilation: int = 1, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class PMCB(nn.Module):
    """Progressive multi-scale convolution block: five ever wider receptive fields, plus a 1x1 shortcut."""

    def __init__(self, inputs: int, outputs: int, dilations: tuple[int, int]) -> None:
        super().__init__()
        dilated = min(32, outputs // 5)
        inner = 2 * dilated
        near = (outputs - 2 * dilated) // 3
        self.branches = nn.ModuleList(
            [
                conv_unit(inputs, outputs - 2 * near - 2 * dilated, 1),
                conv_unit(inputs, inner, 1) + conv_unit(inner, near, 3),
                conv_unit(inputs, inner, 1) + conv_unit(inner, inner, 3) + conv_unit(inner, near, 3),
                *(
                    conv_unit(inputs, inner, 1) + conv_unit(inner, dilated, 3, dilation=each)
                    for each in dilations
                ),
            ]
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(
            torch.cat([branch(features) for branch in self.branches], 1) + self.shortcut(features)
        )


class ResidualUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = conv_unit(inputs, outputs, 3)
        self.shortcut = nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        total: Tensor = self.body(features) + self.shortcut(features)
        return total


class DenseBlock(nn.Module):
    """Each layer sees the input and every earlier layer, and all of them are the output."""

    def __init__(self, inputs: int, layers: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv_unit(inputs + n * growth, growth, 3) for n in range(layers))
        self.outputs = inputs + layers * growth

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.layers:
            features = torch.cat([features, layer(features)], 1)
        return features
