"""Measures of what a carrier looks like and what it survives."""

import math

import numpy as np

from stegokit.media.pictures import Pixels


def psnr(cover: Pixels, stego: Pixels) -> float:
    """Peak signal-to-noise ratio in dB, over every colour sample."""
    error = float(np.square(cover.astype(np.float32) - stego).mean(dtype=np.float64))
    return 10 * math.log10(255**2 / error) if error else math.inf
