import io
import json

import numpy as np
import pytest
from PIL import Image

from stegokit.bench.report import study
from stegokit.bench.report.studies.jpeg import JpegStudy
from stegokit.bench.steganalysis import jpeg_baselines
from stegokit.bench.steganalysis.cross_validation import CrossValidation
from stegokit.bench.steganalysis.dctr import DctrDetector, dctr_features
from stegokit.cli import main
from stegokit.media.jpeg.coefficients import Jpeg
from stegokit.media.jpeg.dct import ZIGZAG, to_samples
from stegokit.media.jpeg.uniward import uniward_costs


def plane_of(pixels):
    Image.fromarray(pixels).convert("L").save(file := io.BytesIO(), "JPEG", quality=75)
    return Jpeg(file.getvalue()).planes[0]


@pytest.mark.slow
def test_the_costs_are_conseals_j_uniward(photo):
    from conseal import juniward

    plane = plane_of(photo[100:148, 200:264])
    natural = np.argsort(ZIGZAG)
    samples = to_samples((plane.coefficients * plane.steps).astype(np.float32)).astype(float) + 128
    expected = juniward._costmap.compute_cost(
        samples,
        plane.steps[natural].reshape(8, 8),
        implementation=juniward.Implementation.JUNIWARD_FIX_OFF_BY_ONE,
    )
    strips = [uniward_costs(plane, rows, natural) for rows in (slice(0, 1), slice(1, 4), slice(4, 6))]
    found = np.concatenate(strips, axis=1).transpose(1, 2, 0)
    assert found == pytest.approx(np.reshape(expected, found.shape), rel=0.01)


def test_dctr_at_the_grid_counts_the_coefficients_themselves(photo):
    plane = plane_of(photo[100:164, 200:264])
    histograms = dctr_features(plane, 75).reshape(8, 8, 25, 5)
    assert histograms.sum(-1) == pytest.approx(1)
    assert histograms[1, 0, 0, 0] == pytest.approx((plane.coefficients[:-1, :-1, 1] == 0).mean())


@pytest.mark.slow
def test_dctr_catches_the_control_and_not_a_cover(photo, rng):
    planes = [
        plane_of(photo[top : top + 64, left : left + 64])
        for top in range(0, 336, 48)
        for left in range(0, 536, 48)
    ]
    control = [jpeg_baselines.nonzero_matching(plane, rng) for plane in planes]
    detectors = {"DCTR": lambda *given: DctrDetector(*given, quality=75)}
    test = CrossValidation(detectors, planes, control, range(len(planes)))
    assert test.is_valid("DCTR")
    assert test.run(planes)["DCTR"].mean() == 0.5


@pytest.mark.slow
def test_the_report_compares_the_model_with_itself_unsteered(photo_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(study, "_LEAST_STEPS", 1)
    monkeypatch.setattr(study, "_STEPS_A_PAIR", 0)
    monkeypatch.setattr(JpegStudy, "rates", (0.4,))
    monkeypatch.setattr(JpegStudy, "other_kinds", [("colour", 90)])
    monkeypatch.setattr("stegokit.bench.report.studies.cover.CoverStudy.lossless_tiles", 1)
    monkeypatch.setattr("stegokit.bench.report.studies.cover._QUALITY_SIDE", 64)
    arguments = ["--data", str(photo_folder), "-o", str(tmp_path / "out"), "--samples", "6", "--side", "64"]
    assert main(["evaluate", "clpstnet-jpeg", *arguments]) == 0
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert {row["exact"] for row in report["quality"]} == {1}
    assert all(abs(row["mean_growth_%"]) < 3 for row in report["file_sizes"])
    for section in ("steganalysis", "other_covers"):
        assert {"clpstnet-jpeg", "without its networks", "J-UNIWARD"} < {
            row["method"] for row in report[section]
        }
