"""Changes to a traced Glow graph that keep its outputs, and make it faster and valid at any size."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxscript.rewriter import rewrite
from onnxscript.rewriter.pattern import RewriteRule


def finish(traced: onnx.ModelProto) -> onnx.ModelProto:
    # ONNX Runtime computes hyperbolic functions one value at a time, but vectorises exp and log.
    rules = [RewriteRule(lambda op, x: op.Sinh(x), _sinh), RewriteRule(lambda op, x: op.Asinh(x), _asinh)]
    model = rewrite(traced, rules)
    _convolve_enlarged_states(model.graph)
    _make_sizes_dynamic(model.graph)
    return model


def _sinh(op: Any, x: Any) -> Any:
    return op.Mul(op.Sub(op.Exp(x), op.Exp(op.Neg(x))), op.Constant(value_float=0.5))


def _asinh(op: Any, x: Any) -> Any:
    root = op.Sqrt(op.Add(op.Mul(x, x), op.Constant(value_float=1.0)))
    return op.Mul(op.Sign(x), op.Log(op.Add(op.Abs(x), root)))


def _convolve_enlarged_states(graph: onnx.GraphProto) -> None:
    """Pass each level's first state through an identity convolution.

    ONNX Runtime keeps a chain of residual sums in its fast NCHWc layout only if it starts at a convolution.
    """
    weights = {tensor.name: tensor for tensor in graph.initializer}
    kernels = {node.output[0]: node.input[1] for node in graph.node if node.op_type == "Conv"}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "DepthToSpace" and kernels.get(node.input[0], "").endswith("enlarge.weight"):
            channels, state = weights[kernels[node.input[0]]].dims[0] // 4, node.output[0]
            ones = numpy_helper.from_array(np.ones((channels, 1, 1, 1), np.float32), f"{state}.ones")
            graph.initializer.append(ones)
            node.output[0] = f"{state}.plain"
            graph.node.insert(
                index + 1, helper.make_node("Conv", [node.output[0], ones.name], [state], group=channels)
            )


def _make_sizes_dynamic(graph: onnx.GraphProto) -> None:
    """Make sizes symbolic. Equal ones share a name, or ONNX Runtime would not fuse Conv with Add."""
    grids = {node.output[0] for node in graph.node if node.op_type == "Conv"}
    kept = [value for value in graph.value_info if value.name in grids]
    graph.ClearField("value_info")
    graph.value_info.extend(kept)
    for value in (*graph.input, *graph.output, *graph.value_info):
        batch, _, height, width = value.type.tensor_type.shape.dim
        batch.dim_param = "batch"
        height.dim_param, width.dim_param = f"height_{height.dim_value}", f"width_{width.dim_value}"
