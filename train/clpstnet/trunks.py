"""The encoder's and the decoder's convolutional trunks, at the widths that a recipe gives.

`fold` is a space-to-depth factor: squares of that many pixels a side are stacked as channels.
"""

from itertools import pairwise

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from stegokit.runtime.manifest import Record
from stegokit.train.clpstnet.blocks import PMCB, DenseBlock, ResidualUnit, conv_unit


class BlockShape(Record):
    width: int = Field(ge=5)
    dilations: tuple[PositiveInt, PositiveInt]


class EncoderShape(Record):
    fold: PositiveInt = 1
    stem: tuple[PositiveInt, ...] = Field(min_length=1)
    dense_layers: NonNegativeInt = 0
    growth: PositiveInt = 32
    stages: tuple[BlockShape, ...] = Field(min_length=1)
    bottleneck: NonNegativeInt = 0
    head: tuple[PositiveInt, ...] = ()

    @property
    def multiple(self) -> int:
        """What the height and width must be multiples of."""
        return self.fold << len(self.stages)


class DecoderShape(Record):
    fold: PositiveInt = 1
    stem: PositiveInt
    blocks: tuple[BlockShape, ...] = Field(min_length=1)


class EncoderTrunk(nn.Module):
    """A U-Net: a residual stem, downsampling stages, upsampling with skip connections, and a head."""

    def __init__(self, inputs: int, outputs: int, shape: EncoderShape) -> None:
        super().__init__()
        stem_widths = (inputs * shape.fold**2, *shape.stem)
        self.stem = nn.Sequential(_fold(shape.fold), *(ResidualUnit(*pair) for pair in pairwise(stem_widths)))
        self.down, self.up, self.merge = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        width = shape.stem[-1]
        for stage in shape.stages:
            dense = DenseBlock(width, shape.dense_layers, shape.growth)
            halve = conv_unit(dense.outputs, width, 3, stride=2)
            self.down.append(nn.Sequential(dense, halve, PMCB(width, stage.width, stage.dilations)))
            double = nn.ConvTranspose2d(stage.width, width, 4, 2, 1, bias=False)
            self.up.insert(0, nn.Sequential(double, nn.BatchNorm2d(width), nn.ReLU()))
            dense = DenseBlock(2 * width, shape.dense_layers, shape.growth)
            self.merge.insert(0, nn.Sequential(dense, conv_unit(dense.outputs, width, 1)))
            width = stage.width
        widest = shape.stages[-1].dilations
        self.bottleneck = nn.Sequential(*(PMCB(width, width, widest) for _ in range(shape.bottleneck)))
        head_widths = (shape.stem[-1], *shape.head)
        self.head = nn.Sequential(
            *(conv_unit(*pair, 3) for pair in pairwise(head_widths)),
            _output(head_widths[-1], outputs, shape.fold),
        )

    def forward(self, picture: Tensor) -> Tensor:
        features, skips = self.stem(picture), []
        for stage in self.down:
            skips.append(features)
            features = stage(features)
        features = self.bottleneck(features)
        for double, merge in zip(self.up, self.merge, strict=True):
            features = merge(torch.cat([double(features), skips.pop()], 1))
        output: Tensor = self.head(features)
        return output


def decoder_trunk(inputs: int, outputs: int, shape: DecoderShape) -> nn.Sequential:
    """A stem and a row of PMCBs, all at one resolution."""
    widths = (shape.stem, *(block.width for block in shape.blocks))
    return nn.Sequential(
        _fold(shape.fold),
        conv_unit(inputs * shape.fold**2, shape.stem, 3),
        *(
            PMCB(width, block.width, block.dilations)
            for width, block in zip(widths, shape.blocks, strict=False)
        ),
        _output(widths[-1], outputs, shape.fold),
    )


def _fold(fold: int) -> nn.Module:
    return nn.PixelUnshuffle(fold) if fold > 1 else nn.Identity()


def _output(inputs: int, outputs: int, fold: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs * fold**2, 3, padding=1)
    # Small initial weights keep the first outputs near zero.
    with torch.no_grad():
        for parameter in convolution.parameters():
            parameter.mul_(0.1)
    return nn.Sequential(convolution, nn.PixelShuffle(fold) if fold > 1 else nn.Identity())
