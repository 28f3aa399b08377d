"""The SDK's fixed transform between pictures and spectra, in batches and with gradients."""

import numpy as np
import torch
from torch import Tensor

from stegokit.carriers.robust.spectrum import LUMA, dct_matrix
from stegokit.carriers.robust.spectrum import analyse as receiver_spectrum
from stegokit.train.images import as_pixels
from stegokit.train.rounding import straight_through


def luma_of(picture: Tensor) -> Tensor:
    return (picture * picture.new_tensor(LUMA)[:, None, None]).sum(1, keepdim=True)


def analyse(luma: Tensor, side: int) -> Tensor:
    down, across = (luma.new_tensor(dct_matrix(side, length)) / length for length in luma.shape[2:])
    return side * (down @ (luma @ across.T))


def receive(picture: Tensor, side: int) -> Tensor:
    """The receiver's spectrum, which corrects for clipping, with the plain DCT's gradient."""
    spectra = np.stack([receiver_spectrum(pixels, side, unclip=True) for pixels in as_pixels(picture)])
    return straight_through(analyse(luma_of(picture), side), picture.new_tensor(spectra)[:, None])


def synthesise(spectrum: Tensor, height: int, width: int) -> Tensor:
    """The inverse of `analyse`, at any size."""
    side = spectrum.shape[-1]
    return (
        spectrum.new_tensor(dct_matrix(side, height)).T
        @ spectrum
        @ spectrum.new_tensor(dct_matrix(side, width) / side)
    )


def deblur(values: Tensor, sent: Tensor) -> Tensor:
    """Undo the best-fitting blur, as the receiver does by search. Rank approximates squared frequency."""
    rank = torch.linspace(0, 1, values.shape[1], device=values.device)
    slope = rank * values.detach()
    return values + slope * ((sent - values.detach()) * slope).sum(1, keepdim=True) / (
        slope.square().sum(1, keepdim=True) + 1e5
    )
