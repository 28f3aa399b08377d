import json
import sys

import pytest

from stegokit.registry import model_names


def test_bench_times_each_model_through_the_api(run):
    line = "bench --size 256x256 --bytes 20 --calls 2 --engine cpu --no-command --no-yardsticks --json"
    rows = json.loads(run(line)[1])
    assert len(rows) == 2 * len(model_names())
    for row in rows:
        assert row["p50_ms"] <= row["p95_ms"] <= row["p99_ms"]
        assert row["bits_per_second"] == pytest.approx(2 * 160 / row["total_seconds"])
        assert 0.7 < sum(row["stages"].values()) < 1.1
        assert ("graphs" in row["stages"]) >= row["model"].startswith("glow")


def test_bench_times_the_command(run):
    rows = json.loads(run("bench -m clpstnet --size 64x64 --calls 1 --engine cpu --no-yardsticks --json")[1])
    assert [row["interface"] for row in rows] == ["api", "api", "command", "command"]
    assert all(row["over_imports"] > 0 for row in rows[2:])
    if sys.platform == "linux":
        assert 30 < rows[-1]["peak_memory_mb"] < 300


def test_the_demo_leaves_carriers_that_extract(run):
    rows = json.loads(run("demo -o shown --json")[1])
    assert len(rows) == len(model_names())
    for row in rows:
        assert run(f"extract -k shown/demo.key shown/{row['file']}")[1].decode() == row["recovered"]
