"""Differentiable distortions that model what apps do. Pictures are RGB floats from 0 to 255."""

import io
from functools import cache

import numpy as np
import torch
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from torch import Tensor
from torch.nn import functional

from stegokit.carriers.robust.spectrum import LUMA, dct_matrix
from stegokit.media.distortions import recompress
from stegokit.train.images import as_batch, as_pixels
from stegokit.train.rounding import straight_through, to_8_bits

MACROBLOCK = 16
_TO_YCBCR = torch.from_numpy(
    np.stack([LUMA, (np.eye(3)[2] - LUMA) / 1.772, (np.eye(3)[0] - LUMA) / 1.402])
).float()
_TO_RGB = _TO_YCBCR.inverse()
_BLOCK_DCT = torch.from_numpy(dct_matrix(8, 8)) / 8**0.5


def random_distortions(stego: Tensor) -> list[Tensor]:
    """Distort each part of a batch differently. WebP, which removes the most signal, gets half."""
    first, second, third, fourth = stego.tensor_split(4)
    quality, size, softness, grain = torch.rand(4).tolist()
    degraded = noise(blur(resize(fourth, 0.5 + 0.4 * size), 0.5 * softness), 2 * grain)
    return [
        real_codec(torch.cat([first, second]), "WEBP", round(70 + 10 * quality)),
        jpeg(third, round(35 + 45 * quality)),
        jpeg(degraded, round(95 - 20 * size)),
    ]


def jpeg(picture: Tensor, quality: int) -> Tensor:
    """Baseline JPEG with 4:2:0 colour. Both sides must be multiples of 16."""
    luma, chroma = _mix(_TO_YCBCR, picture - 128).split([1, 2], 1)
    luma_steps, chroma_steps = _quantisation_tables(quality).to(picture)
    chroma = _quantise_blocks(functional.avg_pool2d(chroma, 2), chroma_steps)
    planes = [
        _quantise_blocks(luma, luma_steps),
        functional.interpolate(chroma, scale_factor=2, mode="bilinear"),
    ]
    return to_8_bits(_mix(_TO_RGB, torch.cat(planes, 1)) + 128)


def real_codec(picture: Tensor, format: str, quality: int) -> Tensor:
    """Pillow's codec, with a straight-through (identity) gradient."""
    decoded = as_batch([recompress(pixels, format, quality) for pixels in as_pixels(picture)])
    return straight_through(picture, decoded.to(picture))


def resize(picture: Tensor, factor: float) -> Tensor:
    size = [max(1, round(side * factor / MACROBLOCK)) * MACROBLOCK for side in picture.shape[2:]]
    resized: Tensor = functional.interpolate(picture, size, mode="bicubic", antialias=True)
    return resized


def blur(picture: Tensor, strength: float) -> Tensor:
    return picture.lerp(functional.avg_pool2d(picture, 3, 1, 1, count_include_pad=False), strength)


def noise(picture: Tensor, deviation: float) -> Tensor:
    return picture + deviation * torch.randn_like(picture)


def _mix(matrix: Tensor, picture: Tensor) -> Tensor:
    return (matrix.to(picture) @ picture.flatten(2)).view_as(picture)


def _quantise_blocks(planes: Tensor, steps: Tensor) -> Tensor:
    dct = torch.kron(_BLOCK_DCT, _BLOCK_DCT).to(planes)
    blocks = functional.pixel_unshuffle(planes, 8)
    levels = dct @ blocks.reshape(-1, 64, blocks.shape[2] * blocks.shape[3]) / steps[:, None]
    restored = dct.T @ (straight_through(levels, levels.round()) * steps[:, None])
    return functional.pixel_shuffle(restored.view(blocks.shape), 8)


@cache
def _quantisation_tables(quality: int) -> Tensor:
    """The luma and chroma tables that Pillow's encoder uses at this quality."""
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "JPEG", quality=quality)
    return torch.tensor(list(JpegImageFile(io.BytesIO(file.getvalue())).quantization.values()))
