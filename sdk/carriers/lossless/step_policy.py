"""How likely each step of one should be, so that the steps keep a cover model's distribution p.

A step from x to y has probability `activity * p(y) / min(1, k * (p(x) + p(y)))`. All but p(y) is the same for
the step back, so as many samples go each way between any two values (detailed balance). Activity is highest
in texture, and overall as low as the message allows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stegokit.arrays import Floats
from stegokit.carriers.lossless import texture
from stegokit.carriers.lossless.cover_model import Prediction
from stegokit.media.pictures import Pixels

NEVER = np.float32(1e-17)
_LEAST_PROBABILITY = np.float32(1e-4)  # a model is not believed below this
_MOST_CHANGE = np.float32(0.97)
_SCALE_OCTAVES = (-20, 30)  # the range that is searched


@dataclass(frozen=True)
class StepPolicy:
    choices: int  # 2 if the code sees only whether a sample moved, and 3 if it also sees which way
    scale: float = 0  # of the costs, often called lambda
    flattening: float = 0  # up to 1. Above 0, the message needs more entropy than the distribution has

    def carrying(self, rate: float, values: Pixels, grades: Pixels, prediction: Prediction) -> "StepPolicy":
        """The policy under which these samples have `rate` bits of entropy each, or as near as can be."""
        full, costs = self._at_full_activity(values, prediction), _costs(grades, prediction)

        def is_too_sharp(flattening: float) -> bool:
            flatter = replace(self, flattening=flattening)
            return self._entropy(flatter._at_full_activity(values, prediction)) < rate

        def is_too_active(octaves: float) -> bool:
            return self._entropy(full * _activity(costs, 2**octaves)) > rate

        if self._entropy(full) < rate:
            return replace(self, flattening=_bisect(is_too_sharp, 0, 1, rounds=5))
        return replace(self, scale=2 ** _bisect(is_too_active, *_SCALE_OCTAVES, rounds=10))

    def probabilities(self, values: Pixels, grades: Pixels, prediction: Prediction) -> Floats:
        """Two rows: of a step down, and of a step up."""
        chances: Floats = self._at_full_activity(values, prediction)
        chances *= _activity(_costs(grades, prediction), self.scale)
        return chances

    def by_grade(self) -> Floats:
        """Each step's probability where the model is not asked. Such steps are a last resort."""
        chances: Floats = np.maximum(1e-3 * _activity(texture.COSTS, self.scale), 1e-6, dtype=np.float32)
        chances[[texture.FLAT, texture.NEARLY_FLAT, texture.EDGE]] = 1e-14, 1e-9, 1e-6
        return chances

    def _at_full_activity(self, values: Pixels, prediction: Prediction) -> Floats:
        likelihoods = np.maximum(prediction.probabilities, _LEAST_PROBABILITY)
        if self.flattening:
            likelihoods **= np.float32(1 - self.flattening)
        here, there = likelihoods[1], likelihoods[::2]
        # Where all three values are equally likely, this k makes the code's outcomes equally likely too.
        k = 2 if self.choices == 2 else 1.5
        chances: Floats = there / np.minimum(k * (here + there), 1 + self.flattening * (2 * k - 1))
        # Clipped samples do not move, so none may become clipped.
        chances[0, values <= 1] = chances[1, values >= 254] = NEVER
        chances *= _MOST_CHANGE / np.maximum(chances[0] + chances[1], _MOST_CHANGE)
        return chances

    def _entropy(self, chances: Floats) -> float:
        either = chances[0] + chances[1]
        outcomes = np.stack([1 - either, *([either] if self.choices == 2 else chances)]).clip(NEVER)
        return -float((outcomes * np.log2(outcomes)).sum()) / len(either)


def _costs(grades: Pixels, prediction: Prediction) -> Floats:
    costs: Floats = texture.COSTS.take(grades) * np.exp(-prediction.log_scale)
    return costs


def _activity(costs: Floats, scale: float) -> Floats:
    activity: Floats = np.reciprocal(costs * np.float32(scale) + np.float32(1))
    return activity


def _bisect(is_too_low: Callable[[float], bool], low: float, high: float, rounds: int) -> float:
    for _ in range(rounds):
        middle = (low + high) / 2
        low, high = (middle, high) if is_too_low(middle) else (low, middle)
    return (low + high) / 2
