from functools import partial

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from stegokit.bench.steganalysis import ensemble
from stegokit.bench.steganalysis.baselines import hill, lsb_matching, mod_4
from stegokit.bench.steganalysis.cross_validation import CrossValidation
from stegokit.bench.steganalysis.srm import srm_features, submodels
from stegokit.bench.steganalysis.words import WordClassifier
from stegokit.bench.steganalysis.xunet import XuNetDetector


@pytest.mark.slow
def test_the_rich_model_matches_another_implementation():
    """The figures are sealwatch 2025.9's. It leaves a row and a column out of the linear submodels."""
    ramp = np.add.outer(np.arange(96), 2 * np.arange(96)) // 3
    picture = (ramp + np.random.RandomState(0).randint(0, 7, (96, 96))).astype(np.uint8)[..., None]
    parts = list(submodels(picture))
    assert len(srm_features(picture)) == 34_671
    assert sum(part @ part for part in parts if len(part) == 325) == pytest.approx(1.5282872, rel=1e-5)
    assert sum(part @ part for part in parts if len(part) == 169) == pytest.approx(0.8297452, rel=1e-3)


def smooth_pictures(rng, count):
    return [
        np.uint8(np.rint(128 + gaussian_filter(rng.normal(0, 60, (36, 36, 3)), (3, 3, 0))))
        for _ in range(count)
    ]


@pytest.mark.slow
def test_picture_detectors_catch_a_weak_method_and_not_an_honest_one(rng, monkeypatch):
    monkeypatch.setattr(ensemble, "_LEARNERS", 11)
    covers = smooth_pictures(rng, 45)
    detectors = {"SRM": ensemble.RichModel, "XuNet": partial(XuNetDetector, steps=25)}
    test = CrossValidation(detectors, covers, [mod_4(cover, 6, rng) for cover in covers], range(45))
    assert all(map(test.is_valid, detectors))
    for scores in test.run(smooth_pictures(rng, 45)).values():
        assert 0.3 < scores.mean() < 0.7


def texts(rng, words):
    return [" ".join(f"w{word}" for word in rng.integers(words, size=30)) for _ in range(60)]


def test_a_detector_that_misses_its_control_is_void(rng):
    ordinary = texts(rng, 50)
    for control, valid in ((texts(rng, 25), True), (texts(rng, 50), False)):
        assert (
            CrossValidation({"words": WordClassifier}, ordinary, control, range(60)).is_valid("words")
            == valid
        )


def test_a_verdict_on_some_of_the_items_needs_their_own_control(rng):
    plain = np.arange(60) < 45
    control = np.where(plain, texts(rng, 25), texts(rng, 50)).tolist()
    test = CrossValidation({"words": WordClassifier}, texts(rng, 50), control, range(60))
    assert test.is_valid("words")
    assert test.is_valid("words", plain)
    assert not test.is_valid("words", ~plain)
    assert not test.is_valid("words", np.arange(60) < 2)


def test_one_source_is_never_on_both_sides_of_a_fold(rng):
    """Each text is repeated, so a classifier that met a copy would know it by heart."""
    ordinary, others = (np.repeat(texts(rng, 1000), 3).tolist() for _ in range(2))
    leaky = CrossValidation({"words": WordClassifier}, ordinary, others, range(180))
    fair = CrossValidation({"words": WordClassifier}, ordinary, others, np.arange(180) // 3)
    estimate = fair.estimate(fair.control["words"])
    assert leaky.is_valid("words")
    assert estimate.low < 0.5 < estimate.high


@pytest.mark.parametrize(("method", "least", "most"), [(lsb_matching, 0.16, 0.175), (hill, 0.05, 0.1)])
@pytest.mark.slow
def test_baselines_change_as_many_samples_as_their_payload_needs(photo, rng, method, least, most):
    change = method(photo[:200, :200], 1, rng).astype(int) - photo[:200, :200]
    assert np.abs(change).max() == 1
    assert least < np.abs(change).mean() < most
