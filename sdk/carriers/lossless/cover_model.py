"""Cover models: how likely a sample's value is, and the two next to it, given the pixels around it.

Positions count all the picture's samples, and lie at least `BORDER` pixels inside it.
"""

from typing import NamedTuple, Protocol

import numpy as np

from stegokit.arrays import Floats
from stegokit.carriers.lossless.samples import Indices
from stegokit.carriers.lossless.texture import prediction_errors
from stegokit.media.pictures import Pixels
from stegokit.parallel import slices
from stegokit.runtime.engine import Engine, Tensors

GRAPH = "cover_model"
PATCH_SIDE = 5
BORDER = PATCH_SIDE // 2
GREY = 3  # the graph's `channel` for a grey picture, after red, green and blue
PATCHES_AT_ONCE = 4096


class Prediction(NamedTuple):
    probabilities: Floats  # three rows: of one less than the sample's value, that value, and one more
    log_scale: Floats  # the distribution's width, as the logarithm of a logistic's scale


class CoverModel(Protocol):
    def predict(self, pixels: Pixels, positions: Indices) -> Prediction: ...


class NetworkModel:
    """A bundle's `cover_model` graph."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def predict(self, pixels: Pixels, positions: Indices) -> Prediction:
        channels = pixels.shape[2]
        pixel = positions // channels
        channel = positions - pixel * channels
        results = np.empty((4, len(positions)), np.float32)
        for number in range(channels):
            chosen = np.flatnonzero(channel == number)
            patches = patches_at(pixels, pixel.take(chosen))
            found = np.empty((4, len(chosen)), np.float32)
            for batch in slices(len(chosen), PATCHES_AT_ONCE):
                values = patches[batch] if channels == 3 else np.repeat(patches[batch], 3, axis=1)
                inputs: Tensors = {
                    "patches": values.astype(np.float32),
                    "channel": np.array([number if channels == 3 else GREY], np.int32),
                }
                outputs = self._engine.run(GRAPH, inputs)
                found[:3, batch], found[3, batch] = outputs["probabilities"], outputs["log_scale"]
            for row, part in zip(results, found, strict=True):
                row[chosen] = part
        return Prediction(results[:3], results[3])


class LinearModel:
    """For when no bundle has the graph: a fixed linear predictor, whose errors nearby set the width."""

    def predict(self, pixels: Pixels, positions: Indices) -> Prediction:
        channels, count = pixels.shape[2], len(positions)
        patches = patches_at(pixels, positions // channels).T.astype(np.int16, order="C")
        patches = np.moveaxis(patches.reshape(PATCH_SIDE, PATCH_SIDE, channels, count), 2, 0)
        own = np.arange(channels)[:, None] == positions % channels
        errors = (prediction_errors(patches) * own[:, None, None]).sum(1) / np.float32(4)
        # The corners' errors depend least on the middle sample.
        variances = np.square(errors[:, ::2, ::2]).mean((1, 2)) + np.float32(0.15)
        precision = (1 / variances).mean(0)
        offset = (errors[:, 1, 1] / variances).mean(0) / precision
        scale = np.float32(0.55) / np.sqrt(precision)
        edges = np.arange(-1.5, 2, dtype=np.float32)[:, None]
        return Prediction(np.diff(np.tanh((offset + edges) / (2 * scale)), axis=0) / 2, np.log(scale))


def patches_at(pixels: Pixels, centres: Indices) -> Pixels:
    """A row of values for the square around each of these pixels."""
    height, width, channels = pixels.shape
    reach = BORDER * (width + 1)
    # Each row of a square is copied as one item, which is several times faster than value by value.
    rows = np.ndarray(
        (height * width - 2 * reach, PATCH_SIDE),
        f"V{PATCH_SIDE * channels}",
        pixels.data,
        strides=(channels, width * channels),
    )
    patches: Pixels = rows[centres - reach].view(np.uint8)
    return patches
