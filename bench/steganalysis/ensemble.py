"""SRM features with an ensemble of Fisher discriminants (Kodovský, Fridrich and Holub, 2012)."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray

from stegokit.bench.steganalysis.cross_validation import Mask, Scores
from stegokit.bench.steganalysis.srm import srm_features
from stegokit.media.pictures import Pixels

Features = NDArray[np.float32]  # features by pictures, so that a subspace is quick to gather

_LEARNERS = 51
_SUBSPACES = (1 / 8, 1 / 4, 1 / 2)  # features for each training pair; the out-of-bag error chooses
_LARGEST_SUBSPACE = 400


class RichModel:
    def __init__(self, ordinary: Sequence[Pixels], held_out: Sequence[Mask]) -> None:
        self._ordinary, self._held_out = _features(ordinary), held_out

    def margins(self, carriers: Sequence[Pixels]) -> Scores:
        features, margins = _features(carriers), np.empty((2, len(carriers)))
        for test in self._held_out:
            sizes = {min(_LARGEST_SUBSPACE, 1 + int(share * (~test).sum())) for share in _SUBSPACES}
            ensembles = (_votes(self._ordinary, features, np.flatnonzero(~test), size) for size in sizes)
            votes = max(ensembles, key=lambda votes: (np.sign(votes[1]) - np.sign(votes[0]))[~test].sum())
            margins[:, test] = votes[:, test]
        return margins


def _features(pictures: Sequence[Pixels]) -> Features:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        # The square root evens out the bins' variances, which helps a linear classifier.
        return np.sqrt(np.stack(list(pool.map(srm_features, pictures)), axis=1))


def _votes(ordinary: Features, carriers: Features, training: NDArray[np.intp], size: int) -> Scores:
    """Each learner sees a random subspace and a bootstrap sample, and votes on the pairs it did not see."""
    rng, votes = np.random.default_rng(0), np.zeros((2, ordinary.shape[1]))
    for _ in range(_LEARNERS):
        subspace, bag = rng.choice(len(ordinary), size, replace=False), rng.choice(training, len(training))
        both = np.stack([ordinary[subspace], carriers[subspace]])
        seen = both[..., bag].astype(np.float64)
        means = seen.mean(2, keepdims=True)
        centred = np.concatenate(list(seen - means), axis=1)
        scatter = centred @ centred.T / len(bag) + 1e-10 * np.eye(size)
        projections = np.linalg.solve(scatter, means[1] - means[0])[:, 0] @ both
        vote = np.sign(projections - np.median(projections[:, bag]))
        vote[:, bag] = 0
        votes += vote
    return votes
