from functools import partial

import numpy as np
import onnx
import pytest

import stegokit
from stegokit.bench.engines import RoundedFp16Engine
from stegokit.runtime.known_answers import check_known_answer
from stegokit.runtime.onnx_graphs import load_graph
from stegokit.runtime.precision import graph_precisions

from .shipped import BUNDLES, DISTINCT, OFFERED, assert_messages_cross
from .toy import answer, pixels, weights


@pytest.mark.slow
@pytest.mark.parametrize(("model", "precision"), DISTINCT)
def test_products_have_the_precision_asked_for(model, precision):
    for graph, chosen in graph_precisions(BUNDLES[model], precision).items():
        typed = onnx.shape_inference.infer_shapes(
            load_graph(BUNDLES[model], graph, chosen), check_type=True
        ).graph
        types = {value.name: value.type.tensor_type.elem_type for value in (*typed.value_info, *typed.output)}
        products = {
            types[node.output[0]] for node in typed.node if node.op_type in ("Conv", "Gemm", "MatMul")
        }
        assert products == {onnx.TensorProto.FLOAT16 if chosen == "fp16" else onnx.TensorProto.FLOAT}
        assert not any(tensor.external_data for tensor in typed.initializer)


def test_pixel_arithmetic_stays_fp32(toy):
    steps = [node.op_type for node in load_graph(toy, "narrow", "fp16").graph.node]
    assert steps == ["Div", "Cast", "Conv", "Relu", "Cast", "Add"]


def test_known_answers_allow_a_few_outliers_at_fp16_only(toy):
    def check(precision, places, error):
        def run(inputs):
            y = answer(inputs["x"])
            y.ravel()[places] += error
            return {"y": y}

        check_known_answer(run, toy, "narrow", precision, "some")

    check("fp16", slice(2), 8)
    for wrong in [("fp32", slice(1), 1), ("fp16", slice(20), 2), ("fp16", slice(1), np.inf)]:
        with pytest.raises(stegokit.EngineError, match="fails the known answer"):
            check(*wrong)


def test_the_rounded_engine_really_rounds(toy):
    x, engine = pixels(1, 3, 16, 16), RoundedFp16Engine(toy)
    unit = (x / 255).astype(np.float16).astype(np.float32)
    mixed = np.einsum("oi,bihw->bohw", weights()[:, :, 0, 0].astype(np.float32), unit).astype(np.float16)
    found = engine.run("narrow", {"x": x})["y"]
    np.testing.assert_allclose(found, x + np.maximum(mixed, 0), rtol=0, atol=2e-5)
    assert np.abs(found - answer(x)).max() > 1e-4
    np.testing.assert_allclose(engine.run("wide", {"x": x})["y"], answer(x), rtol=0, atol=2e-5)


@pytest.mark.slow
@pytest.mark.parametrize("model", [model for model, precision in OFFERED if precision == "fp16"])
def test_fp16_graphs_pass_the_known_answer_test(model):
    """A message can cross without running every graph, so the next test alone would miss a bad one."""
    engine = RoundedFp16Engine(BUNDLES[model])
    for graph, chosen in graph_precisions(BUNDLES[model], "fp16").items():
        check_known_answer(partial(engine.run, graph), BUNDLES[model], graph, chosen, engine.name)


@pytest.mark.slow
@pytest.mark.parametrize("model", [model for model, precision in OFFERED if precision == "fp16"])
def test_messages_cross_with_one_side_at_fp16(model):
    assert_messages_cross(
        stegokit.load(model, engine="cpu", threads=1), stegokit.load(model, engine=RoundedFp16Engine)
    )
