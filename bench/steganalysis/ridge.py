"""A linear detector on any features: ridge regression, with its penalty chosen inside the training folds."""

from collections.abc import Callable, Sequence

import numpy as np

from stegokit.arrays import Floats
from stegokit.bench.steganalysis.cross_validation import Mask, Scores
from stegokit.media.pictures import Pixels

_PENALTIES = np.logspace(-1, 4, 11)


class RidgeDetector:
    def __init__(
        self, ordinary: Sequence[Pixels], held_out: Sequence[Mask], *, features: Callable[[Pixels], Floats]
    ) -> None:
        self._features, self._held_out = features, held_out
        self._ordinary = np.stack(list(map(features, ordinary)))

    def margins(self, carriers: Sequence[Pixels]) -> Scores:
        pairs = np.stack([self._ordinary, np.stack(list(map(self._features, carriers)))])
        margins = np.empty((2, len(carriers)))
        for test in self._held_out:
            right = np.zeros(len(_PENALTIES))
            for check in (fold for fold in self._held_out if fold is not test):
                ordinary, suspect = _outputs(pairs[:, ~test & ~check], pairs[:, check])
                right += (ordinary < 0).sum(0) + (suspect > 0).sum(0)
            margins[:, test] = _outputs(pairs[:, ~test], pairs[:, test])[..., right.argmax()]
        return margins


def _outputs(training: Floats, tested: Floats) -> Scores:
    """For the ordinary items and the carriers, by item and penalty. The dual form suits many features."""
    known = np.concatenate(list(training), dtype=np.float64)
    mean, spread = known.mean(0), known.std(0) + 1e-3
    known = (known - mean) / spread
    strengths, basis = np.linalg.eigh(known @ known.T)
    labels = basis.T @ np.repeat([-1.0, 1.0], training.shape[1])
    weights = known.T @ (basis @ (labels[:, None] / (strengths[:, None] + _PENALTIES)))
    return np.asarray((tested - mean) / spread @ weights)
