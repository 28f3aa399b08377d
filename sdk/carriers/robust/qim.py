"""Dithered quantisation index modulation, or QIM (Chen and Wornell, 2001).

A value's phase, `value / step - dither`, is an integer for a zero bit and a half-integer for a one. The step
is not stored: the receiver searches for the one that fits best, which also undoes a change of contrast.
"""

import numpy as np

from stegokit.arrays import Bits, Floats

_TAU = np.float32(2 * np.pi)
_MAX_CANDIDATES = 4096
_FINE_OFFSETS = np.linspace(-1, 1, 17, dtype=np.float32)


def embedding_delta(values: Floats, bits: Bits, dither: Floats, step: float) -> Floats:
    """What to add to each value to reach the nearest lattice point for its bit."""
    phases = dither + bits / np.float32(2) - values / np.float32(step)
    delta: Floats = np.float32(step) * (phases - np.rint(phases))
    return delta


def lattice_fit(phases: Floats) -> Floats:
    """Mean along the last axis: 1 if every value is on a lattice point, and about 0 by chance."""
    mean: Floats = np.cos(2 * _TAU * phases).mean(axis=-1)
    return mean


def find_step(values: Floats, dither: Floats, min_step: float, max_step: float) -> tuple[float, float]:
    """Return the best step in a range, and its lattice fit."""
    scales = _scales(values, min_step, max_step)
    best, spacing = scales[_distances(scales, values, dither).argmin()], scales[1] - scales[0]
    scales = best + spacing * _FINE_OFFSETS
    fits = lattice_fit(scales[:, None] * values - dither)
    return 1 / float(scales[fits.argmax()]), float(fits.max())


def best_row(rows: Floats, dither: Floats, min_step: float, max_step: float) -> int:
    """The index of the row with the best lattice fit at any step."""
    scales = _scales(rows, min_step, max_step)
    return int(np.argmin([_distances(scales, values, dither).min() for values in rows]))


def _distances(scales: Floats, values: Floats, dither: Floats) -> Floats:
    """The values' total distance from the lattices at each scale. Cheaper than `lattice_fit`."""
    halves = scales[:, None] * (2 * values)
    halves -= 2 * dither
    halves -= np.rint(halves)
    return np.asarray(np.abs(halves, out=halves) @ np.ones(len(values), np.float32))


def _scales(values: Floats, min_step: float, max_step: float) -> Floats:
    """Reciprocals of steps, close enough that no peak falls between two."""
    count = min(_MAX_CANDIDATES, 12 + int(24 * values.std() * (1 / min_step - 1 / max_step)))
    return np.linspace(1 / max_step, 1 / min_step, count, dtype=np.float32)


def llrs(phases: Floats, extra_noise: Floats | float = 0.0) -> Floats:
    """Log-likelihood ratios. The fit gives the noise level, and `extra_noise` (in steps) adds to it."""
    variance = -np.log(np.clip(lattice_fit(phases), 0.05, 0.7)) / (2 * _TAU) ** 2 * 2 + np.square(extra_noise)
    # Approximate the wrapped Gaussian noise by a von Mises distribution of equal mean resultant length.
    length = np.exp(-(_TAU**2) * variance / 2)
    concentration = length * (2 - length**2) / (1 - length**2)
    return np.asarray(2 * concentration * np.cos(_TAU * phases), np.float32)
