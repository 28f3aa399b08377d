from functools import partial

import numpy as np
import pytest

from stegokit.bench.steganalysis.baselines import lsb_matching
from stegokit.bench.steganalysis.colour import colour_features, count_specks, model_features
from stegokit.bench.steganalysis.cross_validation import CrossValidation
from stegokit.bench.steganalysis.ridge import RidgeDetector


@pytest.mark.slow
def test_both_detectors_catch_blind_steps_and_not_unchanged_pictures(clpstnet, photo, rng):
    covers = [
        photo[top : top + 48, left : left + 48] for top in range(0, 350, 70) for left in range(0, 550, 70)
    ]
    kinds = {"colour": colour_features, "model": partial(model_features, model=clpstnet.cover_model)}
    detectors = {name: partial(RidgeDetector, features=features) for name, features in kinds.items()}
    test = CrossValidation(detectors, covers, [lsb_matching(each, 3, rng) for each in covers], range(40))
    assert all(scores.mean() > 0.75 for scores in test.control.values())
    assert all(scores.mean() == 0.5 for scores in test.run(covers).values())


def test_a_speck_is_one_level_from_a_flat_surround():
    pixels = np.full((12, 40, 3), 200, np.uint8)
    pixels[5, 4, 0], pixels[5, 10] = 201, 199  # specks, in one colour and in all
    pixels[5, 18, 1], pixels[5, 30:32, 2] = 202, 201  # too strong, and not alone
    assert count_specks(pixels) == 2
