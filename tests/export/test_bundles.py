import pytest
import safetensors.torch
import torch
from torch import nn

from stegokit import ModelError
from stegokit.export.bundles import write_bundle
from stegokit.export.graphs import Graph, round_to_half
from stegokit.runtime.manifest import InputSpec, Record

IDENTITY = {"name": "toy", "version": 1, "family": "toy", "description": "", "training": {}}
INPUTS = {"x": InputSpec(dtype="float32", min=(1, 64), opt=(2, 64), max=(8, 64))}
EXAMPLES = ((torch.ones(2, 64),), (torch.ones(5, 64),))


@pytest.mark.slow
def test_graphs_share_one_half_precision_copy_of_the_weights(tmp_path):
    model = nn.Linear(64, 64, bias=True)
    round_to_half(model)
    graphs = {name: Graph(model, INPUTS, ("y",), EXAMPLES) for name in ("first", "second")}
    bundle = write_bundle(tmp_path, IDENTITY, graphs, model, Record())
    stored = safetensors.torch.load_file(bundle.path("weights.safetensors"))
    assert {name: each.dtype for name, each in stored.items()} == {
        "model.weight": torch.half,
        "model.bias": torch.half,
    }
    assert torch.equal(stored["model.weight"].float(), model.weight)
    assert b"site-packages" not in bundle.read("first.onnx")


@pytest.mark.slow
def test_a_graph_that_differs_from_pytorch_fails_the_export(tmp_path):
    class Unfaithful(nn.Module):
        def forward(self, x):
            return x * (1.01 if torch.compiler.is_exporting() else 1.0)

    with pytest.raises(ModelError, match="differs from PyTorch"):
        write_bundle(
            tmp_path, IDENTITY, {"only": Graph(Unfaithful(), INPUTS, ("y",), EXAMPLES)}, None, Record()
        )
