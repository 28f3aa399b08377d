"""XuNet (Xu, Wu and Shi, 2016), the steganalyser that serves as the critic."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_HIGH_PASS = (
    (-1, 2, -2, 2, -1),
    (2, -6, 8, -6, 2),
    (-2, 8, -12, 8, -2),
    (2, -6, 8, -6, 2),
    (-1, 2, -2, 2, -1),
)
_WIDTHS = (8, 16, 32, 64, 128)
_PYRAMID = (1, 2, 4)


class XuNet(nn.Module):
    """Returns the log-odds that each picture, from 0 to 255, carries a message."""

    kernel: Tensor

    def __init__(self, channels: int, *, high_pass: bool) -> None:
        super().__init__()
        self.high_pass = high_pass
        self.register_buffer(
            "kernel", (torch.tensor(_HIGH_PASS) / 12).repeat(channels, 1, 1, 1), persistent=False
        )
        self.first = nn.Conv2d(channels, _WIDTHS[0], 3, padding=1, bias=False)
        layers: list[nn.Module] = [nn.BatchNorm2d(_WIDTHS[0]), nn.Tanh()]
        for number, (inputs, outputs) in enumerate(pairwise(_WIDTHS)):
            kernel, activation = (3, nn.Tanh()) if number == 0 else (1, nn.ReLU())
            convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
            layers += [nn.AvgPool2d(5, 2, 2), convolution, nn.BatchNorm2d(outputs), activation]
        self.layers = nn.Sequential(*layers)
        self.verdict = nn.Linear(
            _WIDTHS[-1] * sum(side**2 for side in _PYRAMID), 1
        )  # checkpoints store this name

    def forward(self, picture: Tensor) -> Tensor:
        if self.high_pass:
            picture = functional.conv2d(picture, self.kernel, groups=len(self.kernel))
        features = self.layers(self.first(picture).abs())
        pooled = [functional.adaptive_avg_pool2d(features, side).flatten(1) for side in _PYRAMID]
        logits: Tensor = self.verdict(torch.cat(pooled, 1))
        return logits[:, 0]
