"""Real TensorRT-RTX, which builds with no GPU. Nothing here executes an engine."""

import sys

import pytest

from stegokit import EngineError
from stegokit.cli import main
from stegokit.export.tensorrt import export_tensorrt
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.known_answers import known_answer
from stegokit.runtime.precision import graph_precisions
from stegokit.runtime.tensorrt import library
from stegokit.runtime.tensorrt.build import PlanBuilder
from stegokit.runtime.tensorrt.plans import PlanStore, widened_profile

from . import tensorrt_stand_in
from .shipped import BUNDLES, DISTINCT
from .toy import graph_bytes, write_toy

pytestmark = pytest.mark.slow
rtx = pytest.importorskip("tensorrt_rtx")


@pytest.fixture(scope="module", autouse=True)
def _prefer_rtx():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tensorrt", None)
        if not library.load_library().is_rtx:
            pytest.skip("this process has loaded TensorRT itself")
        yield


@pytest.fixture
def product_types(monkeypatch):
    """By graph, the types that TensorRT itself gave the results of convolutions and matrix products."""
    kinds = (rtx.LayerType.CONVOLUTION, rtx.LayerType.DECONVOLUTION, rtx.LayerType.MATRIX_MULTIPLY)
    found, parse = {}, PlanBuilder.parse

    def watched(self, builder, bundle, graph, precision):
        network, parser = parse(self, builder, bundle, graph, precision)
        found[graph] = {layer.get_output(0).dtype for layer in network if layer.type in kinds}
        return network, parser

    monkeypatch.setattr(PlanBuilder, "parse", watched)
    return found


@pytest.mark.parametrize("model", dict(DISTINCT))
def test_every_shipped_graph_builds_at_each_precision(tmp_path, product_types, model):
    best = dict(DISTINCT)[model]  # fp16, unless the model offers only fp32
    assert main(["export", model, "--to", "tensorrt", "--precision", best, "-o", str(tmp_path / "out")]) == 0
    exported = Bundle.open(tmp_path / "out")
    plans = PlanStore(exported)
    for graph, chosen in graph_precisions(exported, best).items():
        plan = plans.exported(graph)
        assert plan.metadata.origin.precision == chosen
        assert len(plan.data) > 1000
        if chosen == "fp16":
            assert product_types[graph] == {rtx.float16}
            assert len(plans.build(graph, "fp32", exported.graph(graph).inputs).data) > 1000
        assert product_types[graph] == {rtx.float32}


@pytest.mark.parametrize(("model", "graph"), [("clpstnet", "encoder"), ("glow-terrain", "inverse")])
def test_related_inputs_build_for_pictures_larger_than_the_profile(model, graph):
    bundle = BUNDLES[model]
    spec = bundle.graph(graph)
    shapes = {name: (1, port.max[1], 2 * port.max[2], 2 * port.max[3]) for name, port in spec.inputs.items()}
    profile = widened_profile(spec, shapes, known_answer(bundle, graph)[0])
    assert PlanStore(bundle).build(graph, "fp32", profile).metadata.covers(shapes)


def test_an_unsupported_operator_is_named(tmp_path):
    with pytest.raises(EngineError, match=r"(?s)cannot parse graph 'wide'.*Unheard"):
        export_tensorrt(write_toy(tmp_path / "odd", graph=graph_bytes("Unheard")), tmp_path / "out")


def test_a_failed_build_gives_tensorrts_reason(tmp_path):
    shapes = {"min": [1, 4, 8, 8], "opt": [1, 4, 8, 8], "max": [1, 4, 8, 8]}
    with pytest.raises(EngineError, match=r"(?s)failed to build graph 'wide'.*[Dd]imension"):
        export_tensorrt(write_toy(tmp_path / "odd", shapes=shapes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_stand_in_invents_no_names():
    classes = {
        name: stand_in
        for name, stand_in in vars(tensorrt_stand_in).items()
        if getattr(stand_in, "__module__", "") == tensorrt_stand_in.__name__ and name[0].isupper()
    }
    assert "Runtime" in classes
    for name, stand_in in classes.items():
        assert {each for each in vars(stand_in) if each[0] != "_"} <= set(dir(getattr(rtx, name)))
