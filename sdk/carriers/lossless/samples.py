"""A picture's visible samples as one flat list, and the header hidden in their parities.

Header bit `j` is the parity of every 128th sample from the `j`th on. Any one of those can flip it, so no
position in the picture changes more often than another, however many carriers share a key and a cover.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegokit.crypto.frames import HEADER_BITS, Frame
from stegokit.media.pictures import Picture, Pixels

Indices = NDArray[np.signedinteger[Any]]


def count_samples(picture: Picture) -> int:
    if picture.alpha is None:
        return picture.colour.size
    return int(np.count_nonzero(picture.alpha) * picture.colour.shape[2])


def visible_samples(picture: Picture) -> Pixels:
    """Row by row, pixel by pixel. Fully transparent pixels are left out: editors discard their colour."""
    if picture.alpha is None:
        return picture.colour.ravel()
    return picture.colour.ravel()[_visible(picture.alpha, picture.colour.shape[2])]


def visible_positions(picture: Picture) -> Callable[[Indices], Indices]:
    """Maps an index among the visible samples to an index among all samples."""
    if picture.alpha is None:
        return lambda positions: positions
    pixels, channels = np.flatnonzero(picture.alpha), picture.colour.shape[2]
    return lambda positions: pixels[positions // channels] * channels + positions % channels


def with_samples(picture: Picture, samples: Pixels) -> Picture:
    """Replace the visible samples. Those of `as_grey(picture)` go in all three channels."""
    if len(samples) < count_samples(picture):
        samples = np.repeat(samples, 3)
    if picture.alpha is None:
        return picture.with_colour(samples.reshape(picture.colour.shape))
    colour = picture.colour.copy()
    colour.ravel()[_visible(picture.alpha, colour.shape[2])] = samples
    return picture.with_colour(colour)


def as_grey(picture: Picture) -> Picture | None:
    """The one-channel picture, if this is grey stored as three equal channels."""
    colour, alpha = picture.colour, picture.alpha
    if colour.shape[2] == 1:
        return None
    for rows in (np.s_[::64], np.s_[:]):  # a few rows rule out most colour pictures
        differs = (colour[rows, :, 0] != colour[rows, :, 1]) | (colour[rows, :, 0] != colour[rows, :, 2])
        if (differs if alpha is None else differs & (alpha[rows] > 0)).any():
            return None
    return picture.with_colour(np.ascontiguousarray(colour[..., :1]))


def read_header(samples: Pixels) -> bytes:
    return np.packbits(_parities(samples)).tobytes()


def keyed_header_positions(frame: Frame, count: int) -> Indices:
    """For each header bit, a sample that may flip it. The networks leave these alone."""
    groups = np.arange(HEADER_BITS)
    members = (count - groups + HEADER_BITS - 1) // HEADER_BITS
    return frame.keystream("handles").below(members) * HEADER_BITS + groups


def cheapest_header_positions(candidates: Indices, costs: Pixels) -> Indices:
    """For each header bit, the cheapest of the candidates that flip it, if there is one."""
    by_cost = candidates[np.argsort(costs, kind="stable")]
    return by_cost[np.unique(by_cost % HEADER_BITS, return_index=True)[1]]


def header_positions_to_flip(samples: Pixels, frame: Frame, header_positions: Indices) -> Indices:
    """Those of the positions whose header bit is now wrong."""
    wrong: Indices = header_positions[
        (_parities(samples) != frame.header_bits)[header_positions % HEADER_BITS]
    ]
    return wrong


def step(samples: Pixels, positions: Indices, rise: NDArray[np.bool_]) -> None:
    """Flip these samples' parity by a step up or down, but always up from 0 and down from 255."""
    values = samples[positions]
    samples[positions] = np.where((rise | (values == 0)) & (values < 255), values + 1, values - 1)


def _visible(alpha: Pixels, channels: int) -> NDArray[np.bool_]:
    return np.repeat(alpha.ravel() > 0, channels)


def _parities(samples: Pixels) -> Pixels:
    # Long rows make the first reduction fast.
    long_row = 64 * HEADER_BITS
    whole = len(samples) // long_row * long_row
    folded = np.bitwise_xor.reduce(samples[:whole].reshape(-1, long_row))
    folded[: len(samples) - whole] ^= samples[whole:]
    parities: Pixels = np.bitwise_xor.reduce(folded.reshape(-1, HEADER_BITS)) & 1
    return parities
