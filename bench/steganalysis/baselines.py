"""Classic methods, simulated at `bpp` bits a pixel, with no header, tag or error correction."""

import conseal
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import entr

from stegokit.media.pictures import Pixels


def lsb_matching(cover: Pixels, bpp: float, rng: np.random.Generator) -> Pixels:
    """Up to 3 bpp: a bit in each of some samples' parity, set by a step up or down."""
    steps = (rng.random(cover.shape) < bpp / 6) * rng.choice((-1, 1), cover.shape)
    return _moved(cover, steps, period=2)


def mod_4(cover: Pixels, bpp: float, rng: np.random.Generator) -> Pixels:
    """Up to 6 bpp: two bits in each of some samples, as the nearest value with that residue."""
    return _moved(cover, (rng.random(cover.shape) < bpp / 6) * rng.integers(-1, 3, cover.shape), period=4)


def hill(cover: Pixels, bpp: float, rng: np.random.Generator) -> Pixels:
    """HILL (Li, Wang, Huang and Li, 2014) on each channel, with ideal ternary coding over all three."""
    channels = np.ascontiguousarray(cover.transpose(2, 0, 1))
    costs = np.stack([conseal.hill.compute_cost_adjusted(each) for each in channels], -1).astype(np.float64)

    def probabilities(log_lambda: float) -> NDArray[np.float64]:
        weights: NDArray[np.float64] = np.exp(-np.exp(log_lambda) * costs)
        return np.asarray(np.concatenate([weights, np.ones_like(weights[:1])]) / (1 + weights.sum(0)))

    def spare_bits(log_lambda: float) -> float:
        return float(3 * entr(probabilities(log_lambda)).sum(0).mean() / np.log(2) - bpp)

    # conseal's own search stops short of the payload on flat or saturated covers.
    (up, down, _), draw = probabilities(brentq(spare_bits, -40, 20, xtol=1e-3)), rng.random(cover.shape)
    return _moved(cover, (draw < up).astype(np.int64) - (1 - draw < down), period=2)


def _moved(cover: Pixels, steps: NDArray[np.int64], period: int) -> Pixels:
    """A step past 0 or 255 goes the other way, to a value with the same residue."""
    moved = cover + steps
    inside: Pixels = (moved + period * (moved < 0) - period * (moved > 255)).astype(np.uint8)
    return inside
