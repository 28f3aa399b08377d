import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest

from stegokit.bench.report import study, survival
from stegokit.bench.report.page import chart
from stegokit.bench.report.studies import cover, glow, lossless, text
from stegokit.bench.steganalysis import ensemble
from stegokit.cli import main

pytestmark = pytest.mark.slow
HOSTILE = "<img src=x onerror=alert(1)>&"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def evaluate(tmp_path, monkeypatch, seeded_nonces, seeded_sender):
    """With detectors too small to be of use: test_steganalysis.py tests those."""
    monkeypatch.setattr(study, "_LEAST_STEPS", 1)
    monkeypatch.setattr(study, "_STEPS_A_PAIR", 0)
    monkeypatch.setattr(ensemble, "_LEARNERS", 2)
    monkeypatch.setattr(cover.CoverStudy, "detected_rates", (1,))
    monkeypatch.setattr(cover.CoverStudy, "rates", (0.01, 1, 4))
    monkeypatch.setattr(cover.CoverStudy, "lossless_tiles", 2)
    monkeypatch.setattr(lossless.LosslessStudy, "lossless_tiles", 2)
    monkeypatch.setattr(lossless.LosslessStudy, "detected_rates", (1,))
    monkeypatch.setattr(
        lossless, "screenshot", lambda lines, whole=lossless.screenshot: whole(lines)[:300, :400]
    )
    monkeypatch.setattr(glow, "_RATES", (0.1,))
    monkeypatch.setattr(glow, "_FULL_MESSAGES", {64: 2, 96: 1})
    monkeypatch.setattr(text, "TEXT_BYTES", 32)
    monkeypatch.setattr(text, "_LONGEST_BYTES", 30)
    monkeypatch.setattr(text, "_WORDS_A_TEXT", 20)
    monkeypatch.setattr(text, "_DETECTED_BYTES", 4)

    def evaluate(model, data, *more):
        folder = tmp_path / "report"
        assert main(["evaluate", model, "--data", str(data), "-o", str(folder), "--samples", "6", *more]) == 0
        page = Page(folder / "report.html")
        assert all(source.startswith(("data:image/png", "#")) for source in page.sources)
        assert not page.tags & {"script", "link"}
        report = json.loads((folder / "report.json").read_text(), parse_constant=pytest.fail)
        opening = page.text.split("Summary")[1]
        assert all(opening.index(finding) < 2000 for finding in report["summary"].values())
        return report, page

    return evaluate


def test_a_cover_model(evaluate, photo_folder, tmp_path):
    data = shutil.copytree(photo_folder, tmp_path / "data")
    (data / "0.png").rename(data / f"0{HOSTILE}.png")
    (data / f"{HOSTILE}.jpg").write_text("broken")
    report, page = evaluate("clpstnet", data, "--side", "64")
    psnr = {(row["method"], row["bpp"]): row["psnr_db"] for row in report["quality"]}
    assert psnr["limit", 1] > psnr["clpstnet", 1] > psnr["LSB matching", 1] > psnr["mod 4", 1]
    assert psnr["LSB matching", 1] == pytest.approx(55.9, abs=0.1)
    assert {(row["exact"], round(row["raw_accuracy"], 2)) for row in report["quality"][:4]} == {(1, 1)}
    assert {row["less"] for row in report["paired"]} == {"without its networks", "HILL"}
    assert [row["file"] for row in report["skipped"]] == [f"{HOSTILE}.jpg"]
    assert "Files skipped: 1" in page.text
    assert page.text.count(HOSTILE) == 2
    assert [row["used_networks"] for row in report["quality"][:8]] == [True] * 4 + [False] * 4
    assert {row["detector"] for row in report["steganalysis"]} == {"SRM", "XuNet", "Colour", "Cover model"}
    assert [row["specks"] for row in report["specks"] if row["covers"] == "a page of text"] == [0, 0]
    networks, modular = report["modular"]
    assert networks["read_by_the_other"] is modular["read_by_the_other"] is True
    assert networks["psnr_db"] == pytest.approx(modular["psnr_db"], abs=0.2)
    assert "survival" not in report


def test_the_robust_model_is_distorted_and_compared_with_itself_without_networks(
    evaluate, photo_folder, tmp_path, monkeypatch
):
    kept = {name: cover.DISTORTIONS[name] for name in ("JPEG 75", "turned 1 degree")}
    monkeypatch.setattr(cover.CoverStudy, "distortions", kept)
    monkeypatch.setattr(survival, "_LARGE_PIXELS", 2e5)
    data = shutil.copytree(photo_folder, tmp_path / "data", ignore=shutil.ignore_patterns("[1-7].png"))
    report, _ = evaluate("clpstnet-robust", data, "--only", "quality")
    rows = [(row["method"], row["exact"], row["used_networks"]) for row in report["quality"][:4]]
    assert rows == [("clpstnet-robust", 1, True)] * 2 + [("without its networks", 1, False)] * 2
    shares = {row.pop("measure"): list(row.values()) for row in report["survival"]}
    assert (shares["JPEG 75"], shares["turned 1 degree"]) == ([1, 1, 1], [0, 0, 0])
    assert "every message survived 1 (full)" in report["summary"]["Survival"]


def test_every_distortion_changes_a_picture(photo):
    for name, distort in cover.DISTORTIONS.items():
        assert not np.array_equal(distort(photo[:64, :64]), photo[:64, :64]), name


def test_void_results_are_marked_in_charts_and_left_out_of_the_summary():
    shared = {"method": "ours", "detector": "SRM", "used_networks": True}
    rows = [shared | {"bpp": bpp, "accuracy": bpp, "void": bpp > 0.6} for bpp in (0.55, 0.9)]
    marks = {
        line.get_label(): line.get_xydata().tolist() for line in chart(rows, "bpp", "accuracy").axes[0].lines
    }
    assert marks["void"] == [[0.9, 0.9]]
    assert "no network ran" not in marks
    summary = study.best_detection(rows, "ours", "bpp")
    assert "scores 55% at 0.55 bpp (SRM)," in summary
    assert "90%" not in summary
    assert "1 of 2 results are void" in summary


def test_an_unknown_measurement_is_refused_with_the_known_ones(photo_folder, tmp_path, capsys):
    assert (
        main(
            ["evaluate", "clpstnet", "--data", str(photo_folder), "--only", "like", "-o", str(tmp_path / "r")]
        )
        == 2
    )
    assert "detection, engines, modular_code, paper, payloads" in capsys.readouterr().err


def test_a_glow(evaluate, photo_folder):
    report, _ = evaluate("glow-terrain", photo_folder, "--side", "64")
    assert report["likelihood"][0]["pictures"] == 6
    assert 2 < report["likelihood"][0]["bits_per_dim"] < 8
    assert report["payloads"][0]["raw_accuracy"] > report["payloads"][-1]["raw_accuracy"] > 0.7
    distance = {
        row["between"]: row["wasserstein"] for row in report["distances"] if row["of"] == "sample values"
    }
    assert distance["carriers to real pictures"] > distance["carriers to ordinary samples"]
    assert [(row["size"], row["exact"]) for row in report["sizes"]] == [("64x64", 2), ("96x96", 1)]
    assert report["summary"]["Distribution of the latents"].endswith("reused keystream: fail")
    assert [row["tested"] for row in report["steganalysis"]] == [12] * 4


def test_a_writer(evaluate, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/plain.txt").write_text(
        "I like tea.\nWhere is the station? I do not want to miss the last train home tonight.\n"
    )
    (tmp_path / "data/odd.txt").write_text("Zygote quux vertex blorp.\n")
    (tmp_path / "data/broken.txt.gz").write_text("not gzip")
    report, page = evaluate("text-vae", tmp_path / "data", "--no-judge")
    odd, plain = (row["own_perplexity"] for row in report["perplexity"])
    assert plain < 50 < odd
    assert 1 < report["coders"][0]["bits_a_word"] < 5
    assert [row["exact"] for row in report["recovery"]] == [6, 6]
    assert [(row["file"], row["lines"]) for row in report["compression"]] == [
        ("odd.txt", 1),
        ("plain.txt", 1),
    ]
    note = report["compression"][1]
    assert note["bits_a_character"] < 3 < report["compression"][0]["bits_a_character"]
    assert note["words"] < note["words_uncompressed"]
    assert report["samples"][0]["text"] in page.text
    assert [row["file"] for row in report["skipped"]] == ["broken.txt.gz"]


def test_the_beam_is_compared_with_the_race_at_equal_surprisal(evaluate, tmp_path, monkeypatch):
    for name, value in {
        "_MIN_PS": (0, 0.03),
        "_FLUENCIES": (0.5, 1),
        "TEXT_BYTES": 32,
        "_LONGEST_BYTES": 9,
    }.items():
        monkeypatch.setattr(f"stegokit.bench.report.studies.text.{name}", value)
    (tmp_path / "plain.txt").write_text("I like tea.\n")
    report, _ = evaluate("text-vae", tmp_path / "plain.txt", "--only", "beam")
    *_, bold, plain = report["tradeoff"]
    assert bold["over_race"] is None  # no race is so surprising
    assert 1 < plain["over_race"] < 2
    assert report["beam_recovery"][0]["exact"] == 6


@pytest.mark.parametrize("model", ["clpstnet", "glow-terrain", "text-vae"])
def test_an_empty_folder_is_an_error(model, tmp_path, capsys):
    assert main(["evaluate", model, "--data", str(tmp_path), "-o", str(tmp_path.with_name("none"))]) == 2
    assert "holds nothing" in capsys.readouterr().err
    assert not tmp_path.with_name("none").exists()


def test_the_papers_measures_are_taken_from_one_pass(evaluate, photo_folder):
    report, _ = evaluate("clpstnet-paper", photo_folder, "--only", "paper", "--side", "64")
    ours, claimed = report["bit_planes"]
    assert 0.85 < ours["raw_accuracy"] < 1
    assert 36 < ours["psnr_db"] < 48
    assert (claimed["planes"], claimed["psnr_db"]) == (3, 42.1)
    detectors = [
        row["detector"] for row in report["bit_plane_detection"] if row["method"] == "clpstnet-paper"
    ]
    assert detectors == ["SRM", "XuNet", "Colour", "Cover model"]
