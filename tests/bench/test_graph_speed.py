import pytest

from stegokit.bench.graph_speed import time_graphs
from stegokit.registry import model_folder, model_names
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engines import open_engine


@pytest.mark.parametrize("model", model_names())
def test_every_accelerated_graph_is_timed_beside_pytorch(model):
    bundle = Bundle.open(model_folder(model))
    graphs = {name: spec for name, spec in bundle.manifest.graphs.items() if not spec.cpu_only}
    for spec in graphs.values():  # the real profiles are sized for a GPU
        for name, port in spec.inputs.items():
            spec.inputs[name] = port.model_copy(
                update={"opt": port.min, "max": (min(2, port.max[0]), *port.min[1:])}
            )
    speeds = list(time_graphs(bundle, open_engine(bundle, "cpu", threads=1), "cpu", calls=1))
    batches = (1,) if model == "text-vae" else (1, 2)
    assert {(speed.graph, speed.shape[0]) for speed in speeds} == {
        (name, batch) for name in graphs for batch in batches
    }
    assert all(speed.engine > 0 and speed.eager > 0 for speed in speeds)
