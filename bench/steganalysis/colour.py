"""Features for detectors that see a picture's colours together, and a count of specks in flat areas."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, minimum_filter

from stegokit.arrays import Floats
from stegokit.carriers.lossless.cover_model import BORDER, CoverModel
from stegokit.media.pictures import Pixels

Residuals = NDArray[np.int16]

_LIMIT = 3  # residuals are cut off here
_BINS = (2 * _LIMIT + 1) ** 3
# Each residual's orders of difference, down and across, and its quantisation step.
_RESIDUALS = ((0, 1, 1), (0, 2, 1), (0, 3, 3), (2, 2, 2), (2, 2, 4), (1, 1, 1))
_LOG_SCALE_EDGES = np.arange(-2, 1.6, 0.4)
_LOG_DENSITY_EDGES = np.array([-7, -5.5, -4.5, -3.7, -3, -2.5, -2.1, -1.8, -1.6, -1.45])
_LOG_RATIO_EDGES = np.array([-3, -2, -1.2, -0.6, -0.25, -0.08, 0, 0.08, 0.25, 0.6, 1.2, 2, 3])


def colour_features(pixels: Pixels) -> Floats:
    """Co-occurrences of residuals, after the colour rich model (Goljan, Fridrich and Cogranne, 2014).

    They are counted across the three colours, and along the rows and columns of the colours' differences.
    """
    planes, histograms = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.int16), []
    for down, across, step in _RESIDUALS:
        counts = np.zeros((3, _BINS))
        for turned in (planes, planes.swapaxes(1, 2))[: 1 + (down != across)]:
            residuals = np.rint(np.diff(np.diff(turned, down, 1), across, 2) / np.float32(step)).astype(
                np.int16
            )
            green, from_green = residuals[1], residuals[::2] - residuals[1]
            counts[0] += _count(*residuals)
            counts[1] += _count(*from_green, np.rint(green / np.float32(4)).astype(np.int16))
            for lines in (from_green, from_green.swapaxes(1, 2)):
                counts[2] += _count(lines[..., :-2], lines[..., 1:-1], lines[..., 2:])
        histograms += list(
            (counts + counts[:, ::-1])[:, : _BINS // 2 + 1]
        )  # a picture's negative is as likely
    return _normalised(histograms)


def model_features(pixels: Pixels, model: CoverModel) -> Floats:
    """What the sender's own cover model says about every other pixel, by colour and predicted width."""
    inner = np.arange(pixels.size).reshape(pixels.shape)[BORDER:-BORDER, BORDER:-BORDER]
    chequer = np.indices(inner.shape[:2]).sum(0) % 2 == 0
    pixels, histograms = np.ascontiguousarray(pixels), []
    for positions in inner[chequer].T:
        probabilities, log_scale = model.predict(pixels, positions)
        below, here, above = probabilities.clip(1e-6)
        width = np.digitize(log_scale, _LOG_SCALE_EDGES)
        # The second statistic is the locally most powerful one against steps of one that ignore the model.
        for statistic, edges in (
            (np.log(here) + log_scale, _LOG_DENSITY_EDGES),
            (np.log((below + above) / (2 * here)), _LOG_RATIO_EDGES),
        ):
            cells = width * (len(edges) + 1) + np.digitize(statistic, edges)
            histograms.append(np.bincount(cells, minlength=(len(_LOG_SCALE_EDGES) + 1) * (len(edges) + 1)))
    return _normalised(histograms)


def count_specks(pixels: Pixels) -> int:
    """Pixels that differ by at most one level, in any colours, from a 5x5 surround of a single colour."""
    ring = np.ones((5, 5, 1), bool)
    ring[2, 2] = False
    least, most = (each(pixels, footprint=ring)[2:-2, 2:-2] for each in (minimum_filter, maximum_filter))
    distance = np.abs(pixels[2:-2, 2:-2].astype(np.int16) - least).max(-1)
    return int(np.count_nonzero((least == most).all(-1) & (distance == 1)))


def _count(*triple: Residuals) -> NDArray[np.intp]:
    first, second, third = (each.clip(-_LIMIT, _LIMIT) for each in triple)
    side = 2 * _LIMIT + 1
    return np.bincount(((first * side + second) * side + third + _BINS // 2).ravel("K"), minlength=_BINS)


def _normalised(histograms: list[NDArray[np.float64]] | list[NDArray[np.intp]]) -> Floats:
    return np.concatenate([np.sqrt(each / each.sum()) for each in histograms], dtype=np.float32)
