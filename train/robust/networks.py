"""CLPSTNet's trunks around fixed QIM. Both work on luma thumbnails, from 0 to 255.

Untrained, they reduce to plain distortion-compensated QIM.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegokit.train.clpstnet.blocks import detail
from stegokit.train.clpstnet.trunks import DecoderShape, EncoderShape, EncoderTrunk, decoder_trunk

COMPENSATION = 0.85  # moving only part of the way to the lattice allows a larger step at equal distortion


class RobustEncoder(nn.Module):
    """Scales `wanted`, the full QIM change, by a gain for each pixel, and adds a residual."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.trunk = EncoderTrunk(3, 2, shape)

    def forward(self, cover: Tensor, wanted: Tensor) -> Tensor:
        gain, extra = (
            self.trunk(torch.cat([detail(cover), _faint_detail(cover) / 4, wanted / 2], 1))
            .float()
            .split(1, 1)
        )
        change: Tensor = wanted * (COMPENSATION + gain) + extra
        return change


class RobustDecoder(nn.Module):
    """Returns a residual that restores the faint detail which compression removed from a thumbnail."""

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__()
        self.trunk = decoder_trunk(2, 2, shape)

    def forward(self, stego: Tensor) -> Tensor:
        faint = _faint_detail(stego)
        gain, extra = self.trunk(torch.cat([detail(stego), faint / 4], 1)).float().split(1, 1)
        residual: Tensor = gain * faint + extra
        return residual


def _faint_detail(picture: Tensor) -> Tensor:
    """A high-pass filter that keeps detail as faint as the message, and saturates at real edges."""
    surroundings = functional.avg_pool2d(picture, 7, 1, 3, count_include_pad=False)
    return 4 * torch.tanh((picture - surroundings) / 4)
