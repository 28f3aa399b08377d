"""Bits as the nearest points of two interleaved, dithered lattices (Chen and Wornell, 2001).

A value over the step, less its dither, is whole for a zero bit and half-way for a one. The receiver is
not told the step: it looks for the one at which the values line up, which also undoes a change of contrast.
"""

import numpy as np

from stegokit.arrays import Bits, Floats

_TURN = np.float32(2 * np.pi)
_MAX_CANDIDATES = 4096
_NUDGES = np.linspace(-1, 1, 17, dtype=np.float32)


def displacement(values: Floats, bits: Bits, dither: Floats, step: float) -> Floats:
    """What moves each value to the nearest point that carries its bit."""
    turns = dither + bits / np.float32(2) - values / np.float32(step)
    moves: Floats = np.float32(step) * (turns - np.rint(turns))
    return moves


def alignment(turns: Floats) -> Floats:
    """Along the last axis: 1 if every value is on one of the lattices, and about 0 by chance."""
    mean: Floats = np.cos(2 * _TURN * turns).mean(axis=-1)
    return mean


def find_step(values: Floats, dither: Floats, least: float, most: float) -> tuple[float, float]:
    """The step that fits best, and its alignment."""
    scales = _scales(values, least, most)
    best, spacing = scales[_distances(scales, values, dither).argmin()], scales[1] - scales[0]
    scales = best + spacing * _NUDGES
    fits = alignment(scales[:, None] * values - dither)
    return 1 / float(scales[fits.argmax()]), float(fits.max())


def best_row(rows: Floats, dither: Floats, least: float, most: float) -> int:
    """Which of many versions of the values lines up best, at any step."""
    scales = _scales(rows, least, most)
    return int(np.argmin([_distances(scales, values, dither).min() for values in rows]))


def _distances(scales: Floats, values: Floats, dither: Floats) -> Floats:
    """The values' total distance from the lattices at each scale. A quick stand-in for `alignment`."""
    halves = scales[:, None] * (2 * values)
    halves -= 2 * dither
    halves -= np.rint(halves)
    return np.asarray(np.abs(halves, out=halves) @ np.ones(len(values), np.float32))


def _scales(values: Floats, least: float, most: float) -> Floats:
    """Reciprocals of steps, close enough that no peak falls between two."""
    count = min(_MAX_CANDIDATES, 12 + int(24 * values.std() * (1 / least - 1 / most)))
    return np.linspace(1 / most, 1 / least, count, dtype=np.float32)


def soft_bits(turns: Floats, doubt: Floats | float = 0.0) -> Floats:
    """ln(P(0) / P(1)). The noise is read from the alignment; `doubt` is each value's own, in steps."""
    variance = -np.log(np.clip(alignment(turns), 0.05, 0.7)) / (2 * _TURN) ** 2 * 2 + np.square(doubt)
    # A wrapped Gaussian, by its first harmonic and as a von Mises law of that mean resultant length.
    length = np.exp(-(_TURN**2) * variance / 2)
    concentration = length * (2 - length**2) / (1 - length**2)
    soft: Floats = (2 * concentration * np.cos(_TURN * turns)).astype(np.float32)
    return soft
