"""The lowest frequencies of a picture's luma, which are the same at whatever size it is stored.

A spectrum is the orthonormal DCT of the luma as if resampled to `side` by `side`, the thumbnail that the
robust networks see.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.media.pictures import Pixels

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
HEADROOM = 2  # grey levels kept free at black and white
_STRIP_PIXELS = 2**16
_OVERSHOOT = 2.4  # of clipped ringing; fitted to JPEG and WebP on overexposed training photographs
_CORRECTIONS = 4
_TOLERANCE = 0.1  # stop correcting when the error is this fraction of the change's norm


@lru_cache(maxsize=8)
def dct_matrix(side: int, length: int) -> Floats:
    """The first `side` DCT-II vectors over `length` samples, with a mean square of 1. Any extra are 0."""
    basis = dct_basis(side, (np.arange(length) + 0.5) / length)
    basis[length:] = 0
    return basis


def dct_basis(count: int, positions: NDArray[np.floating[Any]]) -> Floats:
    """The first `count` DCT-II basis functions at `positions` from 0 to 1, computed in their dtype."""
    values = np.cos(np.outer(np.arange(count, dtype=positions.dtype), np.pi * positions))
    values[1:] *= 2**0.5
    return values.astype(np.float32, copy=False)


@cache
def frequency_order(side: int) -> NDArray[np.intp]:
    """A flattened spectrum's indices from the lowest frequency up. Ties go by index."""
    squares = np.arange(side) ** 2
    return np.argsort((squares[:, None] + squares).ravel(), kind="stable")


def analyse(pixels: Pixels, side: int, *, unclip: bool = False) -> Floats:
    """Return the spectrum. With `unclip`, first estimate compression ringing that 0 and 255 clipped."""
    height, width, _ = pixels.shape
    rows = [
        _row_dct(_unclipped(pixels, strip) if unclip else pixels[strip], side) for strip in _strips(pixels)
    ]
    return np.asarray(dct_matrix(side, height) @ np.concatenate(rows) * side / (height * width), np.float32)


def to_thumbnail(spectrum: Floats) -> Floats:
    """The inverse DCT."""
    basis = dct_matrix(len(spectrum), len(spectrum))
    return np.asarray(basis.T @ spectrum @ basis / len(spectrum), np.float32)


def from_thumbnail(thumbnail: Floats) -> Floats:
    """The forward DCT."""
    basis = dct_matrix(len(thumbnail), len(thumbnail))
    return np.asarray(basis @ thumbnail @ basis.T / len(thumbnail), np.float32)


def with_headroom(pixels: Pixels, levels: int = HEADROOM) -> Pixels:
    """Move pure white and black inwards, so that a change of either sign is not clipped."""
    return pixels.clip(levels, 255 - levels)


def add_dct_delta(pixels: Pixels, spectrum: Floats, change: Floats, band: NDArray[np.intp]) -> Pixels:
    """Add `change` to a picture with this spectrum, then correct `band` for what clipping removed."""
    wanted, added = (spectrum + change).ravel()[band], change.copy()
    for _ in range(_CORRECTIONS):
        changed = _add(pixels, added)
        missing = wanted - analyse(changed, len(change)).ravel()[band]
        if np.linalg.norm(missing) < _TOLERANCE * np.linalg.norm(change):
            break
        added.ravel()[band] += missing
    return changed


def _row_dct(samples: NDArray[Any], count: int) -> Floats:
    """The lowest frequencies of each row's luma."""
    _, width, channels = samples.shape
    weights = LUMA if channels == 3 else np.ones(1, np.float32)
    luma = samples.astype(np.float32, copy=False).reshape(-1, channels) @ weights
    return np.asarray(luma.reshape(-1, width) @ dct_matrix(count, width).T)


def _add(pixels: Pixels, spectrum: Floats) -> Pixels:
    (height, width, channels), side = pixels.shape, len(spectrum)
    rows = dct_matrix(side, height).T @ spectrum / np.float32(side)
    changed = np.empty_like(pixels)
    for strip in _strips(pixels):
        luma = np.rint(rows[strip] @ dct_matrix(side, width)).astype(np.int16)
        changed[strip] = (np.stack([luma] * channels, axis=-1) + pixels[strip]).clip(0, 255)
    return changed


def _unclipped(pixels: Pixels, strip: slice) -> Floats:
    """Extrapolate samples at 0 or 255: the further their neighbours are from it, the more was clipped."""
    _, width, channels = pixels.shape
    part = pixels[strip].ravel()
    samples = part.astype(np.float32)
    clipped = np.flatnonzero((part == 0) | (part == 255))
    offsets = channels * (strip.start * width + 2 * np.array([[-1], [1], [-width], [width]]))
    gap = samples[clipped] - pixels.take(clipped + offsets, mode="clip").mean(axis=0, dtype=np.float32)
    samples[clipped] += _OVERSHOOT * np.copysign(np.sqrt((np.abs(gap) - HEADROOM).clip(min=0)), gap)
    return samples.reshape(-1, width, channels)


def _strips(pixels: Pixels) -> list[slice]:
    rows = max(16, _STRIP_PIXELS // pixels.shape[1])
    return [slice(top, top + rows) for top in range(0, len(pixels), rows)]
