"""Encoders and decoders: for the paper's inputs, raw or high-pass filtered, and for keyed inputs.

Pictures are floats from 0 to 255. In a bit plane +1 is a zero bit, -1 a one bit and 0 no bit, and a
decoder returns ln(P(0) / P(1)). Keyed plane `d` belongs to colour `d % 3`, at level `d // 3`.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegokit.train.clpstnet.blocks import detail
from stegokit.train.clpstnet.trunks import DecoderShape, EncoderShape, EncoderTrunk, decoder_trunk
from stegokit.train.rounding import straight_through

LEVELS = 3
# For each sine of a sample's value: its level, and its phase in quarter turns.
_SINES = ((0, 1), (1, 0), (1, 1), (2, 0), (2, 1))

_OPPONENT_COLOURS = ((1.0, 1.0, 1.0), (1.0, 0.0, -1.0), (1.0, -2.0, 1.0))
_MEAN_WINDOWS = (3, 7)
# Scales that keep a trunk's inputs and outputs near 1. The first two are in 8-bit levels.
_USUAL_DETAIL = (16.0, 2.0, 2.0)
_USUAL_CHANGE = 4
_USUAL_LLR = 4


class PlainEncoder(nn.Module):
    def __init__(self, depth: int, shape: EncoderShape) -> None:
        super().__init__()
        self.trunk = EncoderTrunk(3 + depth, 3, shape)

    def forward(self, cover: Tensor, bits: Tensor) -> Tensor:
        stego: Tensor = cover + 127.5 * self.trunk(torch.cat([cover / 127.5 - 1, bits], 1)).float()
        return stego


class PlainDecoder(nn.Module):
    def __init__(self, depth: int, shape: DecoderShape) -> None:
        super().__init__()
        self.trunk = decoder_trunk(3, depth, shape)

    def forward(self, stego: Tensor) -> Tensor:
        llrs: Tensor = self.trunk(stego / 127.5 - 1)
        return llrs


class HighPass(nn.Module):
    """Luma and two colour differences, each less its local mean, scaled to about 1 in a photograph.

    A change of a few levels is 1% of a picture's range, so on raw samples a network is slow to see it.
    """

    channels = 3 * len(_MEAN_WINDOWS)
    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        basis = functional.normalize(torch.tensor(_OPPONENT_COLOURS)) / torch.tensor(_USUAL_DETAIL)[:, None]
        self.register_buffer("basis", basis[..., None, None], persistent=False)

    def forward(self, picture: Tensor) -> Tensor:
        with torch.autocast(picture.device.type, enabled=False):  # half precision would lose a level
            colours = functional.conv2d(picture - 128, self.basis)
            return torch.cat([colours - _local_mean(colours, side) for side in _MEAN_WINDOWS], 1)


class HighPassEncoder(nn.Module):
    """The paper's inputs, behind a fixed filter. The trunk also sees which samples are about to clip."""

    def __init__(self, depth: int, shape: EncoderShape) -> None:
        super().__init__()
        self.high_pass = HighPass()
        self.trunk = EncoderTrunk(HighPass.channels + 3 + depth, 3, shape)

    def forward(self, cover: Tensor, bits: Tensor) -> Tensor:
        near_limit = (cover - cover.clamp(_USUAL_CHANGE, 255 - _USUAL_CHANGE)) / _USUAL_CHANGE
        change = _run(self.trunk, torch.cat([self.high_pass(cover), near_limit, bits], 1)).float()
        # Clipping with its true gradient teaches the trunk to move black and white areas inwards.
        return (cover + _USUAL_CHANGE * change).clamp(0, 255)


class HighPassDecoder(nn.Module):
    def __init__(self, depth: int, shape: DecoderShape) -> None:
        super().__init__()
        self.high_pass = HighPass()
        self.trunk = decoder_trunk(HighPass.channels, depth, shape)

    def forward(self, stego: Tensor) -> Tensor:
        return _USUAL_LLR * _run(self.trunk, self.high_pass(stego))


class SineFeatures(nn.Module):
    """Sines of a sample's value with periods 2, 4 and 8. Colours move to the batch axis."""

    frequency: Tensor
    offset: Tensor

    def __init__(self) -> None:
        super().__init__()
        level, quarters = torch.tensor(_SINES).T.reshape(2, 1, -1, 1, 1)
        self.register_buffer("frequency", math.pi / 2.0**level, persistent=False)
        self.register_buffer("offset", math.pi / 2 * quarters, persistent=False)

    def forward(self, value: Tensor) -> Tensor:
        # Wrapping first keeps the angle small enough for half precision.
        wrapped = value - 8 * torch.floor(value / 8)
        return torch.sin(_colours_to_batch(wrapped) * self.frequency + self.offset)


class KeyedEncoder(nn.Module):
    """A per-sample head proposes a lower and an upper value, and the trunk gives the upper's probability.

    The key then samples one of the two: a blend of them would not carry the bits.
    """

    def __init__(self, depth: int, shape: EncoderShape, head: tuple[int, ...]) -> None:
        super().__init__()
        self.depth = depth
        self.sines = SineFeatures()
        self.head = _pointwise(len(_SINES) + LEVELS, *head, 2)
        self.trunk = EncoderTrunk(3, 3, shape)

    def forward(self, cover: Tensor, bits: Tensor, key: Tensor) -> Tensor:
        return self.embed(cover, bits, key)[0]

    def embed(self, cover: Tensor, bits: Tensor, key: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the stego picture, the two proposed changes, and the least changes that carry the bits."""
        levels = functional.pad(bits, (0, 0, 0, 0, 0, 3 * LEVELS - self.depth)).split(3, 1)
        used = [level.abs() for level in levels]
        # Samples near black or white step inwards first, so that the wanted value is within reach.
        headroom = used[1] + 2 * used[2]
        start = torch.minimum(torch.maximum(cover, headroom), 255 - headroom)
        excess = (
            start + key - (torch.relu(-levels[0]) + 2 * torch.relu(-levels[1]) + 4 * torch.relu(-levels[2]))
        )
        masks = [_colours_to_batch(mask) for mask in used]
        sines = self.sines(excess) * torch.cat([masks[level] for level, _ in _SINES], 1)
        proposals = self.head(torch.cat([sines, *masks], 1)).float()
        lower, upper = (each.reshape(cover.shape) for each in proposals.split(1, 1))

        p_rise = torch.sigmoid(self.trunk(detail(cover)).float())
        draw = (torch.floor(key / 8) + 0.5) / 32  # the part of the key byte that the sines do not see
        rise = ((draw < p_rise) | (start <= headroom)) & (start < 255 - headroom)
        choice = straight_through(p_rise, rise.float()) if self.training else rise.float()
        stego = start + used[0] * (lower + choice * (upper - lower))
        return (
            stego,
            proposals,
            _least_changes(_colours_to_batch(excess), 2 ** (masks[0] + masks[1] + masks[2])),
        )


class KeyedDecoder(nn.Module):
    def __init__(self, depth: int, shape: DecoderShape, head: tuple[int, ...]) -> None:
        super().__init__()
        self.depth = depth
        self.sines = SineFeatures()
        self.trunk = decoder_trunk(3, 3, shape)
        self.head = _pointwise(len(_SINES) + 1, *head, LEVELS)

    def forward(self, stego: Tensor, key: Tensor) -> Tensor:
        context = _colours_to_batch(torch.tanh(self.trunk(detail(stego))))
        llrs: Tensor = self.head(torch.cat([self.sines(stego + key), context], 1))
        batch, _, height, width = stego.shape
        by_level = llrs.reshape(batch, 3, LEVELS, height, width).transpose(1, 2)
        return by_level.reshape(batch, 3 * LEVELS, height, width)[:, : self.depth]


def _least_changes(excess: Tensor, period: Tensor) -> Tensor:
    """The shortest steps that make `excess` a multiple of `period`. The two differ only in a tie."""
    lower = (period / 2 - excess) % period - period / 2
    return torch.cat([lower, torch.where(lower == -period / 2, -lower, lower)], 1)


def _run(trunk: nn.Module, features: Tensor) -> Tensor:
    """Narrow convolutions train a tenth faster with channels last."""
    output: Tensor = trunk(
        features.contiguous(memory_format=torch.channels_last) if trunk.training else features
    )
    return output


def _local_mean(picture: Tensor, side: int) -> Tensor:
    rows = functional.avg_pool2d(picture, (1, side), 1, (0, side // 2), count_include_pad=False)
    return functional.avg_pool2d(rows, (side, 1), 1, (side // 2, 0), count_include_pad=False)


def _colours_to_batch(picture: Tensor) -> Tensor:
    return picture.reshape(-1, 1, *picture.shape[2:])


def _pointwise(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Conv2d(*pair, 1), nn.ReLU())]
    return nn.Sequential(*layers[:-1])
