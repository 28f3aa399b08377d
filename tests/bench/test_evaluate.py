import json
import shutil
from html.parser import HTMLParser

import pytest

from stegokit.bench.evaluation import cover, glow, study, text
from stegokit.bench.steganalysis import ensemble
from stegokit.cli import main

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
def evaluate(tmp_path, monkeypatch):
    """With detectors too small to be of use: test_steganalysis.py tests those."""
    monkeypatch.setattr(study, "_LEAST_STEPS", 1)
    monkeypatch.setattr(study, "_STEPS_A_PAIR", 0)
    monkeypatch.setattr(ensemble, "_LEARNERS", 2)
    monkeypatch.setattr(cover, "_DETECTED_RATES", (1,))
    monkeypatch.setattr(cover, "_RATES", (0.01, 1, 4))
    monkeypatch.setattr(cover, "_LOSSLESS_TILES", 2)
    monkeypatch.setattr(glow, "_RATES", (0.1,))
    monkeypatch.setattr(text, "_MESSAGE_BYTES", 32)
    monkeypatch.setattr(text, "_DETECTED_BYTES", 4)

    def evaluate(model, data, *more):
        folder = tmp_path / "report"
        assert main(["evaluate", model, "--data", str(data), "-o", str(folder), "--samples", "6", *more]) == 0
        page = Page(folder / "report.html")
        assert all(source.startswith("data:image/png") for source in page.sources)
        assert not page.tags & {"script", "link"}
        return json.loads((folder / "report.json").read_text(), parse_constant=pytest.fail), page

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
    assert {row["less"] for row in report["paired"]} == {"LSB matching", "HILL"}
    assert [row["file"] for row in report["skipped"]] == [f"{HOSTILE}.jpg"]
    assert "Files skipped: 1" in page.text
    assert page.text.count(HOSTILE) == 2


def test_the_robust_model(evaluate, photo_folder, tmp_path):
    data = shutil.copytree(photo_folder, tmp_path / "data", ignore=shutil.ignore_patterns("[2-7].png"))
    report, _ = evaluate("clpstnet-robust", data, "--only", "quality")
    assert [row["exact"] for row in report["quality"] if row["method"] == "clpstnet-robust"] == [1, 1]


def test_a_glow(evaluate, photo_folder):
    report, _ = evaluate("glow-terrain", photo_folder, "--side", "64")
    assert report["likelihood"][0]["pictures"] == 6
    assert 2 < report["likelihood"][0]["bits_per_dim"] < 8
    assert report["payloads"][0]["raw_accuracy"] > report["payloads"][-1]["raw_accuracy"] > 0.7
    distance = {
        row["between"]: row["wasserstein"] for row in report["distances"] if row["of"] == "sample values"
    }
    assert distance["carriers to real pictures"] > 0
    assert [row["tested"] for row in report["steganalysis"]] == [12] * 4


def test_a_writer(evaluate, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/plain.txt").write_text("I like tea.\nWhere is the station?\n")
    (tmp_path / "data/odd.txt").write_text("Zygote quux vertex blorp.\n")
    (tmp_path / "data/broken.txt.gz").write_text("not gzip")
    report, page = evaluate("text-vae", tmp_path / "data", "--no-judge")
    odd, plain = (row["own_perplexity"] for row in report["perplexity"])
    assert plain < 50 < odd
    assert 1 < report["coders"][0]["bits_a_word"] < 5
    assert report["samples"][0]["text"] in page.text
    assert [row["file"] for row in report["skipped"]] == ["broken.txt.gz"]


@pytest.mark.parametrize("model", ["clpstnet", "glow-terrain", "text-vae"])
def test_an_empty_folder_is_an_error(model, tmp_path, capsys):
    assert main(["evaluate", model, "--data", str(tmp_path), "-o", str(tmp_path.with_name("none"))]) == 2
    assert "holds nothing" in capsys.readouterr().err
    assert not tmp_path.with_name("none").exists()
