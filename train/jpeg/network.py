"""The network that guesses what a JPEG's quantiser rounded away."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from stegokit.media.jpeg.dct import BASIS
from stegokit.train.clpstnet.blocks import PMCB
from stegokit.train.clpstnet.trunks import DecoderShape

_MAX_ERROR = 0.5


class RoundingEstimator(nn.Module):
    """From quantised coefficients and their steps, each coefficient's expected rounding error, in steps.

    All have the 64 zigzag positions as channels. The trunk is CLPSTNet's decoder, and works on the decoded
    samples, where one filter serves every place in a block. It gives a correction to them.
    """

    basis: Tensor

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__()
        fold, widths = shape.fold, (shape.stem, *(block.width for block in shape.blocks))
        self.register_buffer("basis", torch.tensor(BASIS)[..., None, None], persistent=False)
        self.stem = nn.Conv2d(1, shape.stem, 2 * fold, fold)
        self.blocks = nn.Sequential(
            *(
                PMCB(width, block.width, block.dilations)
                for width, block in zip(widths, shape.blocks, strict=False)
            )
        )
        self.correction = nn.ConvTranspose2d(widths[-1], 1, 2 * fold, fold, bias=False)
        self.context = nn.Conv2d(128, 32, 1)
        self.gates = nn.Conv2d(32, 128, 1)
        for output in (self.correction.weight, self.gates.weight):
            output.data.mul_(0.1)

    def forward(self, coefficients: Tensor, steps: Tensor) -> Tensor:
        # Only the steps' proportions matter, so one network serves every quality.
        steps = steps / steps[:, :21].mean(1, keepdim=True)
        samples = functional.pixel_shuffle(
            functional.conv2d(coefficients * steps, self.basis.transpose(0, 1)), 8
        )
        filters = self.stem.weight - self.stem.weight.mean((2, 3), keepdim=True)  # blind to brightness
        features = functional.softsign(
            functional.conv2d(samples, 2 * filters, self.stem.bias, self.stem.stride)
        )
        correction = self.correction(self.blocks(features.contiguous(memory_format=torch.channels_last)))
        correction = functional.conv2d(correction, self.basis.view(64, 1, 8, 8), stride=8) / steps
        # A block's own spectrum says how far to trust that, and how much smaller values outnumber larger.
        signs = functional.softsign(coefficients)
        spectrum = torch.cat([signs.abs(), torch.log(steps).expand_as(signs)], 1)
        trust, shrinkage = self.gates(torch.relu(self.context(spectrum))).chunk(2, 1)
        return _MAX_ERROR * torch.tanh(correction * (1 + trust) - signs * shrinkage)
