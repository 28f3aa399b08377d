"""Dithered quantisation index modulation, or QIM (Chen and Wornell, 2001).

A value's phase, `value / step - dither`, is an integer for a zero bit and a half-integer for a one. The step
is not stored: the receiver searches for the one that fits best, which also undoes a change of contrast.
"""

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Bits, Floats

_TAU = np.float32(2 * np.pi)
_MAX_CANDIDATES = 4096
_MAX_8_BIT_MULTIPLE = 48  # beyond this, an 8-bit increment's rounding error adds up to too much
_BYTE_SUM_ROWS = 64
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


def count_hits(values: Floats, dither: Floats, spacing: float, multiples: range) -> NDArray[np.uint16]:
    """For each scale and each column of `values`, how many lie within an eighth of a step of a lattice point.

    The scales (reciprocals of steps) are `spacing` times each of `multiples`. Twice the phase is kept as an
    integer that wraps at one cycle, so moving to the next scale is one addition, and a hit is the sign bit.
    """
    kind = np.int8 if multiples.stop <= _MAX_8_BIT_MULTIPLE else np.int16
    cycle = 2 ** np.iinfo(kind).bits
    increments = values * np.float32(2 * spacing * cycle)
    increments = np.rint(increments, out=increments).astype(np.int32).astype(kind)
    phases = increments * kind(multiples.start)
    phases -= (cycle * (2 * dither[:, None] + 0.25)).astype(np.int32).astype(kind)
    hits = np.empty(phases.shape, bool)
    # Bytes add fastest, so sums are widened only at the end.
    partial_sums = np.empty((len(multiples), values.size // _BYTE_SUM_ROWS), np.uint8)
    for sums in partial_sums:
        np.less(phases, 0, out=hits)
        np.add.reduce(hits.view(np.uint8).reshape(_BYTE_SUM_ROWS, -1), dtype=np.uint8, out=sums)
        phases += increments
    return np.asarray(partial_sums.reshape(len(multiples), -1, values.shape[1]).sum(axis=1, dtype=np.uint16))


def soft_decisions(phases: Floats) -> tuple[Floats, Floats]:
    """For a signal that barely decodes: each bit's P(0) - P(1), and each column's log-likelihood ratio.

    That ratio compares values near the lattices with uniform ones. With c = cos(2 pi phase), the exact forms
    are tanh(1.3 c) and ln(cosh(1.3 c) / I0(1.3)). These polynomials are close, and several times faster.
    """
    cosines = np.cos(_TAU * phases)
    squares = np.square(cosines)
    return cosines * (1.25 - 0.39 * squares), 0.68 * squares.sum(axis=0) - 0.369 * len(phases)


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
