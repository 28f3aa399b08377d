import json

import pytest

from stegokit.cli import doctor, main
from stegokit.runtime.tensorrt.engine import TensorRtEngine

ARGUMENTS = ["doctor", "--model", "clpstnet", "--threads", "1"]


@pytest.fixture(autouse=True)
def _small_cover(monkeypatch):
    monkeypatch.setattr(doctor, "_COVER_SIZE", (64, 64))


@pytest.mark.slow
def test_every_pair_is_crossed_and_timed(trt, capsys):
    assert main([*ARGUMENTS, "--engine", "tensorrt", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["working"][:2] == ["cpu", "tensorrt"]
    pairs = [(row["sender"], row["receiver"]) for row in report["crossings"]]
    assert pairs == [(sender, receiver) for sender in report["working"] for receiver in report["working"]]
    assert all(row["exact"] and row["embed_ms"] > 0 and row["extract_ms"] > 0 for row in report["crossings"])


@pytest.mark.slow
def test_an_engine_that_loses_messages_is_a_problem(trt, monkeypatch, capsys):
    run = TensorRtEngine.run
    monkeypatch.setattr(
        TensorRtEngine, "run", lambda *call: {name: -array for name, array in run(*call).items()}
    )
    assert main([*ARGUMENTS, "--engine", "tensorrt"]) == 2
    problems = capsys.readouterr().err
    assert "lost a message from cpu to tensorrt" in problems
    assert "cannot embed on tensorrt" in problems


def test_an_absent_engine_is_a_problem_only_when_asked_for(driver, capsys):
    driver.failing = {"cuInit"}
    assert main(ARGUMENTS) == 0
    assert "tensorrt: not here. CUDA found no usable GPU" in capsys.readouterr().out
    assert main([*ARGUMENTS, "--engine", "tensorrt"]) == 2


def test_the_package_clash_is_a_problem(monkeypatch, capsys):
    monkeypatch.setattr(doctor, "package_clash", lambda: "both are installed")
    assert main([*ARGUMENTS, "--engine", "cpu"]) == 2
    assert "both are installed" in capsys.readouterr().err
