"""DCTR (Holub and Fridrich, 2015): 8,000 features of a JPEG plane, with a ridge classifier."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stegokit.arrays import Floats
from stegokit.bench.steganalysis.cross_validation import Mask, Scores
from stegokit.media.jpeg.coefficients import Plane
from stegokit.media.jpeg.dct import COSINES, to_samples

_BINS = 5
_PHASES = np.array([0, 1, 2, 3, 4, 3, 2, 1])  # offsets from the JPEG grid, merged with their mirror images
_PENALTIES = np.logspace(-3, 1, 5)
_COSINES = COSINES.astype(np.float32)


def dctr_features(plane: Plane, quality: int) -> Floats:
    """Histograms of the decoded plane's DCT at every offset, by frequency and by offset from the grid."""
    step = max(0.2, 8 * (2 - quality / 50)) if quality >= 50 else min(100, 400 / quality)
    samples = to_samples((plane.coefficients * plane.steps / step).astype(np.float32))
    rows, columns = (_PHASES[np.arange(length - 8) % 8] for length in samples.shape)
    phases = 5 * rows[:, None] + columns
    first_bins = (_BINS * (25 * np.arange(8)[:, None] + phases[:, None])).astype(np.uint16)
    counts = []
    for across in np.tensordot(_COSINES, sliding_window_view(samples[:-1, :-1], 8, axis=1), (1, 2)):
        residuals = np.abs(_COSINES @ sliding_window_view(across, 8, axis=0).swapaxes(1, 2))
        bins = np.minimum(residuals + np.float32(0.5), np.float32(_BINS - 1)).astype(np.uint16) + first_bins
        counts.append(np.bincount(bins.ravel(), minlength=8 * 25 * _BINS))
    shares = np.reshape(counts, (64, 25, _BINS)) / np.bincount(phases.ravel())[:, None]
    return np.asarray(shares, np.float32).ravel()


class DctrDetector:
    """For planes of this JPEG quality. The penalty is cross-validated within the training folds."""

    def __init__(self, ordinary: Sequence[Plane], held_out: Sequence[Mask], *, quality: int) -> None:
        self._held_out, self._quality = held_out, quality
        self._ordinary = self._features(ordinary)

    def margins(self, carriers: Sequence[Plane]) -> Scores:
        both = np.concatenate([self._ordinary, self._features(carriers)])
        both = (both - self._ordinary.mean(0)) / (self._ordinary.std(0) + 1e-4)
        kernel = (both @ both.T).astype(np.float64) / both.shape[1] + 1
        labels, margins = np.repeat([-1.0, 1.0], len(carriers)), np.empty(2 * len(carriers))
        folds = [np.tile(each, 2) for each in self._held_out]

        def predict(training: Mask, tested: Mask, penalty: float) -> Scores:
            gram = kernel[np.ix_(training, training)] + penalty * np.eye(training.sum())
            found: Scores = kernel[np.ix_(tested, training)] @ np.linalg.solve(gram, labels[training])
            return found

        for test in folds:
            others = [each for each in folds if each is not test]
            right = [
                sum((predict(~test & ~each, each, penalty) * labels[each] > 0).sum() for each in others)
                for penalty in _PENALTIES
            ]
            margins[test] = predict(~test, test, _PENALTIES[np.argmax(right)])
        return margins.reshape(2, -1)

    def _features(self, planes: Sequence[Plane]) -> Floats:
        return np.stack([dctr_features(plane, self._quality) for plane in planes])
