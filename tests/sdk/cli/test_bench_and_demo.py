import json
import shlex
import sys
from unittest.mock import Mock

import pytest

from stegokit import RobustCodec
from stegokit.registry import model_names

pytestmark = pytest.mark.slow


def test_bench_times_each_model_through_the_api(run):
    line = "bench --size 256x256 --bytes 20 --calls 2 --engine cpu --no-command --no-baselines --json"
    rows = json.loads(run(line + " --no-check-cover")[1])  # that check may run another model's networks
    assert len(rows) == 2 * len(model_names())
    for row in rows:
        assert row["p50_ms"] <= row["p95_ms"] <= row["p99_ms"]
        assert row["bits_per_second"] == pytest.approx(2 * 160 / row["total_seconds"])
        assert 0.7 < sum(row["stages"].values()) < 1.1
        assert row["stages"].get("carriers.contract", 0) < 0.45  # a decorator must not count a call twice
    stages = {row["model"]: (row["used_networks"], "graphs" in row["stages"]) for row in rows[::2]}
    assert (stages["glow-terrain"], stages["clpstnet"]) == ((True, True), (True, True))


@pytest.mark.parametrize(("flag", "checks"), [("", True), ("--no-check-cover", False)])
def test_bench_times_the_default_call_unless_told_otherwise(run, monkeypatch, flag, checks):
    monkeypatch.setattr(RobustCodec, "has_message", looked := Mock(return_value=False))
    assert (
        run(f"bench -m clpstnet --size 64x64 --calls 1 --engine cpu --no-command --no-baselines {flag}")[0]
        == 0
    )
    assert looked.called == checks


def test_bench_passes_a_models_own_options(run):
    line = "bench -m text-vae --bytes 4 --calls 1 --engine cpu --no-command --no-baselines --set "
    assert run(line + "min_p=0")[0] == 0
    assert "no coder 'lazy'" in run(line + "coder=lazy")[2]
    assert "Its options: like" in run(line + "size=64x64")[2]


def test_bench_times_the_command(run):
    rows = json.loads(run("bench -m clpstnet --size 64x64 --calls 1 --engine cpu --no-baselines --json")[1])
    assert [row["interface"] for row in rows] == ["api", "api", "command", "command"]
    assert all(row["over_imports"] > 0 for row in rows[2:])
    if sys.platform == "linux":
        assert 30 < rows[-1]["peak_memory_mb"] < 300


def test_the_demo_leaves_carriers_that_extract_and_a_hint_that_runs(run, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["my venv/bin/stegokit"])
    _, out, err = run("demo -o shown --json")
    rows = json.loads(out)
    assert len(rows) == len(model_names())
    for row in rows:
        assert run(f"extract -k shown/demo.key shown/{row['file']}")[1].decode() == row["recovered"]
    command, *arguments = shlex.split(err.split("Try: ")[1])
    assert (command, run(" ".join(arguments))[1].decode()) == (sys.argv[0], rows[0]["recovered"])
