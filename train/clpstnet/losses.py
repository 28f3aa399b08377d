"""Picture quality and bit losses. Pictures are floats from 0 to 255; each picture gets its own score."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_WINDOW = 11
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_FIRST_WEIGHT = 0.06  # low, so that the decoder finds a signal before the encoder is made to hide it
_WEIGHT_RATE = 0.005  # change of the weight's logarithm in one step, for each dB off target
_LOG_WEIGHT_RANGE = (-7, 3)


def mse(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).square().mean((1, 2, 3))


def psnr(first: Tensor, second: Tensor) -> Tensor:
    return 10 * torch.log10(255**2 / mse(first, second).clamp(min=1e-10))


def structural_similarity(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """SSIM and MS-SSIM (Wang and others, 2003 and 2004), the latter at as many of its scales as fit."""
    scales: list[tuple[Tensor, Tensor]] = []
    with torch.autocast(first.device.type, enabled=False):  # variances vanish at half precision
        while len(scales) < len(_SCALE_WEIGHTS) and min(first.shape[2:]) >= _WINDOW:
            scales.append(_ssim_terms(first.float(), second.float()))
            first, second = functional.avg_pool2d(first, 2), functional.avg_pool2d(second, 2)
    weights = first.new_tensor(_SCALE_WEIGHTS[: len(scales)])
    factors = torch.stack([*(contrast for _, contrast in scales[:-1]), scales[-1][0]], -1).clamp(min=1e-6)
    return scales[0][0].mean(1), (factors ** (weights / weights.sum())).prod(-1).mean(1)


def bit_scores(llrs: Tensor, bits: Tensor) -> tuple[Tensor, Tensor]:
    """Binary cross-entropy and accuracy over the places that hold a bit."""
    used, agreement = bits.abs(), llrs.float() * bits
    count = used.sum().clamp(min=1)
    return (functional.softplus(-agreement) * used).sum() / count, (agreement > 0).sum() / count


class PsnrConstraint(nn.Module):
    """A distortion loss whose weight, a Lagrange multiplier, moves until the mean PSNR is `target`."""

    log_weight: Tensor

    def __init__(self, target: float) -> None:
        super().__init__()
        self.target = target
        self.register_buffer("log_weight", torch.tensor(math.log(_FIRST_WEIGHT)))

    def forward(self, cover: Tensor, stego: Tensor) -> Tensor:
        if self.training:
            shortfall = (self.target - psnr(cover, stego.detach()).mean()).nan_to_num().clamp(-2, 2)
            self.log_weight.add_(_WEIGHT_RATE * shortfall).clamp_(*_LOG_WEIGHT_RANGE)
        # The logarithm lets a hard cover take more distortion, so that its bits are not given up.
        relative_error = mse(cover, stego) * 10 ** (self.target / 10) / 255**2
        return self.log_weight.exp() * relative_error.log1p().mean()


def _ssim_terms(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean SSIM, and its mean contrast-structure term."""
    first, second = first - 128, second - 128
    moments = torch.stack([first, second, first.square() + second.square(), (first - second).square()])
    mean_1, mean_2, squares, gap_squares = _gaussian_matrix(first, 2) @ moments @ _gaussian_matrix(first, 3).T
    mean_gap = (mean_1 - mean_2).square()
    contrast = 1 - (gap_squares - mean_gap) / (
        squares - mean_1.square() - mean_2.square() + (0.03 * 255) ** 2
    )
    luminance = 1 - mean_gap / ((mean_1 + 128).square() + (mean_2 + 128).square() + (0.01 * 255) ** 2)
    return (luminance * contrast).mean((2, 3)), contrast.mean((2, 3))


def _gaussian_matrix(picture: Tensor, axis: int) -> Tensor:
    """The Gaussian window along one axis, as a matrix: far faster than a depthwise convolution."""
    places = torch.arange(picture.shape[axis], device=picture.device)
    distance = places - places[_WINDOW // 2 : -(_WINDOW // 2), None]
    weights = torch.exp(-distance.square() / (2 * 1.5**2)) * (distance.abs() <= _WINDOW // 2)
    return weights / weights.sum(1, keepdim=True)
