"""CLPSTNet's trunks around a fixed lattice. Both work on luma thumbnails, from 0 to 255.

Untrained, they leave the fixed transform as it is.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegokit.train.clpstnet.blocks import detail
from stegokit.train.clpstnet.trunks import DecoderShape, EncoderShape, EncoderTrunk, decoder_trunk

COMPENSATION = 0.85  # going only part of the way to the lattice buys a larger step for the same distortion


class RobustEncoder(nn.Module):
    """Turns the `wanted` move to the lattice into the change to make, stronger here and weaker there."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.trunk = EncoderTrunk(3, 2, shape)

    def forward(self, cover: Tensor, wanted: Tensor) -> Tensor:
        gain, extra = (
            self.trunk(torch.cat([detail(cover), _ripple(cover) / 4, wanted / 2], 1)).float().split(1, 1)
        )
        change: Tensor = wanted * (COMPENSATION + gain) + extra
        return change


class RobustDecoder(nn.Module):
    """Returns what to add to a received thumbnail to restore the ripples that a codec smoothed away."""

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__()
        self.trunk = decoder_trunk(2, 2, shape)

    def forward(self, stego: Tensor) -> Tensor:
        ripple = _ripple(stego)
        gain, extra = self.trunk(torch.cat([detail(stego), ripple / 4], 1)).float().split(1, 1)
        repair: Tensor = gain * ripple + extra
        return repair


def _ripple(picture: Tensor) -> Tensor:
    """Faint detail on the scale of the message. Real edges saturate."""
    surroundings = functional.avg_pool2d(picture, 7, 1, 3, count_include_pad=False)
    return 4 * torch.tanh((picture - surroundings) / 4)
