"""Cross-validation by source, with a positive control that must be caught and bootstrap intervals."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from stegokit.errors import InputError

Item = TypeVar("Item")
Item_contra = TypeVar("Item_contra", contravariant=True)
Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]

FOLDS = 3
LEAST_SOURCES = 2 * FOLDS
CAUGHT = 0.6  # the whole interval of a detector's accuracy on the control must lie above this
_RESAMPLES = 2000


class Detector(Protocol[Item_contra]):
    def margins(self, carriers: Sequence[Item_contra]) -> Scores:
        """Two rows, for the ordinary items and for the carriers, positive where it suspects a message.

        Each comes from the model that had that item's fold held out. The first call is the control's.
        """


# Takes the ordinary items, and for each fold a mask of the items that it holds out.
DetectorFactory = Callable[[Sequence[Item], Sequence[Mask]], Detector[Item]]


class Estimate(NamedTuple):
    """A mean, and its 95% interval."""

    mean: float
    low: float
    high: float


class CrossValidation(Generic[Item]):
    """Item *i* of every set comes from `sources[i]`. No detector is tested on a source it learnt from."""

    def __init__(
        self,
        detectors: Mapping[str, DetectorFactory[Item]],
        ordinary: Sequence[Item],
        control: Sequence[Item],
        sources: Sequence[int],
    ) -> None:
        self._sources = np.unique(sources, return_inverse=True)[1]
        if self._sources.max() + 1 < LEAST_SOURCES:
            raise InputError(f"Steganalysis needs at least {LEAST_SOURCES} sources.")
        folds = np.random.default_rng(0).permutation(self._sources.max() + 1)[self._sources] % FOLDS
        held_out = [folds == fold for fold in range(FOLDS)]
        self._detectors = {name: build(ordinary, held_out) for name, build in detectors.items()}
        self.control = self.run(control)

    def is_valid(self, detector: str, among: Mask | None = None) -> bool:
        """Whether it caught the control on these very items, from enough sources to give an interval."""
        sources = np.unique(self._sources if among is None else self._sources[among])
        return len(sources) >= LEAST_SOURCES and self.estimate(self.control[detector], among).low > CAUGHT

    def run(self, carriers: Sequence[Item]) -> dict[str, Scores]:
        """By detector, a score for each ordinary item and its carrier: 1 if both are classified correctly."""
        margins = {name: detector.margins(carriers) for name, detector in self._detectors.items()}
        return {name: 0.5 + (np.sign(pair[1]) - np.sign(pair[0])) / 4 for name, pair in margins.items()}

    def estimate(self, scores: Scores, among: Mask | None = None) -> Estimate:
        """Resamples whole sources. For a paired comparison, pass the difference of two methods' scores."""
        chosen = slice(None) if among is None else among
        sources = np.unique(self._sources[chosen], return_inverse=True)[1]
        totals, counts = np.bincount(sources, scores[chosen]), np.bincount(sources)
        draws = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
        low, high = np.percentile(totals[draws].sum(1) / counts[draws].sum(1), (2.5, 97.5)).tolist()
        return Estimate(float(scores[chosen].mean()), low, high)
