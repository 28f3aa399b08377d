import pytest

from stegokit.bench.speed.graphs import time_beside_published, time_graphs
from stegokit.registry import load, model_folder, model_names
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engines import open_engine


@pytest.mark.slow
@pytest.mark.parametrize("model", model_names())
def test_every_accelerated_graph_is_timed_beside_pytorch(model):
    bundle = Bundle.open(model_folder(model))
    graphs = {name: spec for name, spec in bundle.manifest.graphs.items() if not spec.cpu_only}
    for spec in graphs.values():  # the real profiles are sized for a GPU
        for name, port in spec.inputs.items():
            spec.inputs[name] = port.model_copy(update={"opt": port.min})
    rows = list(time_graphs(bundle, open_engine(bundle, "cpu", threads=1), calls=1, threads=1))
    assert sorted(row["graph"] for row in rows) == sorted(graphs)
    assert all(row["speed_up"] == pytest.approx(row["eager_ms"] / row["p50_ms"]) for row in rows)


@pytest.mark.slow
def test_the_paper_model_is_timed_beside_the_published_widths(monkeypatch):
    monkeypatch.setattr("stegokit.bench.speed.graphs._PUBLISHED_SIDE", 16)
    row = time_beside_published(load("clpstnet-paper", engine="cpu"), calls=1)
    assert row["shape"] == "1x3x16x16"
    assert row["speed_up"] == pytest.approx(row["eager_ms"] / row["p50_ms"])
