"""The standard normal's CDF and quantile function, as lookup tables, since NumPy has neither."""

import math
from collections.abc import Callable
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats

Words = NDArray[np.uint32]

_STEPS = 4096


class _Table:
    """A smooth function by linear interpolation, constant outside `start` to `stop`."""

    def __init__(self, function: Callable[[float], float], start: float, stop: float) -> None:
        values = np.array([function(x) for x in np.linspace(start, stop, _STEPS + 1).tolist()])
        self._values = values.astype(np.float32)
        self._slopes = np.diff(values, append=values[-1]).astype(np.float32)
        self._start, self._density = np.float32(start), np.float32(_STEPS / (stop - start))

    def __call__(self, x: Floats) -> Floats:
        place = ((x - self._start) * self._density).clip(0, _STEPS)
        whole = np.floor(place)
        index = whole.astype(np.intp)
        result: Floats = self._values.take(index) + (place - whole) * self._slopes.take(index)
        return result


def cdf(latents: Floats) -> Floats:
    return _cdf_table()(latents)


def quantile(words: Words) -> Floats:
    """The latent at probability (word + 1/2) / 2**32."""
    signed = words.view(np.int32)
    upper = signed >> 31  # all ones in the upper half, whose words are mirrored to keep the tail precise
    tail = ((signed ^ upper).astype(np.float32) + np.float32(0.5)) * np.float32(2.0**-32)
    latents: Floats = np.copysign(_quantile_table()(np.sqrt(-2 * np.log(tail))), (~signed).astype(np.float32))
    return latents


@cache
def _cdf_table() -> _Table:
    return _Table(NormalDist().cdf, -6, 6)


@cache
def _quantile_table() -> _Table:
    """|quantile| as a function of sqrt(-2 ln(tail probability)), in which it is nearly linear."""
    normal = NormalDist()
    return _Table(lambda x: -normal.inv_cdf(math.exp(-x * x / 2)), math.sqrt(2 * math.log(2)), 7)
