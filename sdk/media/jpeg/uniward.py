"""J-UNIWARD (Holub, Fridrich and Denemark, 2014): the cost of changing each coefficient by one.

A change costs the sum, over three wavelet bands, of its effect on each wavelet coefficient relative to that
coefficient's size. Filters and effects are separable, so all of it is matrix products. The windows are
centred on their block, which the authors' code misses by a pixel (Lorch and Benes, 2024).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stegokit.arrays import Floats, Integers
from stegokit.media.jpeg.coefficients import Plane
from stegokit.media.jpeg.dct import BASIS, COSINES, ZIGZAG, to_samples

_HIGH_PASS = np.array(  # Daubechies' wavelet with 8 vanishing moments
    [
        [-0.0544158422, 0.3128715909, -0.6756307363, 0.5853546837],
        [0.0158291053, -0.2840155430, -0.0004724846, 0.1287474266],
        [0.0173693010, -0.0440882539, -0.0139810279, 0.0087460940],
        [0.0048703530, -0.0003917404, -0.0006754494, -0.0001174768],
    ]
).ravel()
_LOW_PASS = (-1) ** np.arange(16) * _HIGH_PASS[::-1]
_SIGMA = np.float32(2**-6)
_REACH = 2  # blocks


def _matrices(taps: Floats) -> tuple[Floats, Floats]:
    """Two 8 by 24 matrices: the filter, and the size of its response to each cosine."""
    shifted = [np.pad(taps, (shift, 8 - shift)) for shift in range(8)]
    responses = [np.pad(np.correlate(cosine, taps, "full"), (0, 1)) for cosine in COSINES]
    return np.array(shifted, np.float32), np.abs(responses).astype(np.float32)


_LOW, _LOW_EFFECT = _matrices(_LOW_PASS)
_HIGH, _HIGH_EFFECT = _matrices(_HIGH_PASS)


def uniward_costs(plane: Plane, rows: slice, modes: Integers) -> Floats:
    """For these rows of blocks and these zigzag positions: positions by blocks down by blocks across."""
    samples = _padded_samples(plane, rows)
    low, high = _filtered(_LOW, samples), _filtered(_HIGH, samples)
    vertical, horizontal = np.divmod(ZIGZAG[modes], 8)
    down, across = vertical.max() + 1, horizontal.max() + 1  # higher frequencies need not be worked out

    def effects(filtered: Floats, taps: Floats, effect: Floats) -> Floats:
        """Transposed: columns by rows."""
        band = _filtered(taps, filtered.T)
        np.abs(band, out=band)
        band += _SIGMA
        return _filtered(effect[:across], np.reciprocal(band, out=band))

    of_high = effects(high, _HIGH, _HIGH_EFFECT)
    of_high += effects(high, _LOW, _LOW_EFFECT)
    costs = _filtered(_HIGH_EFFECT[:down], of_high.T)
    costs += _filtered(_LOW_EFFECT[:down], effects(low, _HIGH, _HIGH_EFFECT).T)
    by_mode = costs.reshape(rows.stop - rows.start, down, -1, across)[:, vertical, :, horizontal]
    by_mode *= plane.steps[modes, None, None].astype(np.float32)
    return by_mode


def _padded_samples(plane: Plane, rows: slice) -> Floats:
    """The decoded rows, with 15 samples before and 17 after each way, mirrored at the picture's edges."""
    first, stop = max(0, rows.start - _REACH), min(len(plane.coefficients), rows.stop + _REACH)
    basis = BASIS * plane.steps[:, None].astype(np.float32)
    samples = to_samples(plane.coefficients[first:stop].astype(np.float32), basis)
    above, below = 8 * (_REACH - (rows.start - first)), 8 * (_REACH - (stop - rows.stop))
    return np.pad(samples, ((above, below + 1), (8 * _REACH - 1, 8 * _REACH + 1)), "symmetric")[1:]


def _filtered(matrix: Floats, samples: Floats) -> Floats:
    """Apply a matrix to each 24 rows, in steps of 8."""
    windows = sliding_window_view(samples, 24, axis=0)[::8].swapaxes(1, 2)
    return (matrix @ windows).reshape(-1, samples.shape[1])
