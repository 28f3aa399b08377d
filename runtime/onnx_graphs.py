"""A bundle's graph as one self-contained ONNX model, at the precision asked for. Needs `onnx`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data
from onnx.reference import ReferenceEvaluator

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.errors import ModelError
from stegokit.runtime.fp16 import to_fp16


def load_graph(bundle: Bundle, graph: str, precision: str) -> onnx.ModelProto:
    """Casts of stored FP16 weights are folded away here, since engines optimise plain constants best."""
    bundle.verify()
    path = bundle.path(bundle.graph(graph).file)
    try:
        model = onnx.load_model_from_string(path.read_bytes())
        constants = {tensor.name: _read_initializer(bundle, tensor) for tensor in model.graph.initializer}
        nodes = _fold_constants(model, constants)
    except (DecodeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} is truncated or is not an ONNX graph: export the bundle again.") from error
    if precision == "fp16":
        nodes = to_fp16(nodes, constants)
    keep_needed(model.graph, nodes, constants)
    return model


def _read_initializer(bundle: Bundle, tensor: onnx.TensorProto) -> NDArray[Any]:
    if not uses_external_data(tensor):
        return numpy_helper.to_array(tensor)
    # onnx's own reader refuses linked files, which some installers make. This one's hash has been checked.
    stored = ExternalDataInfo(tensor)
    kind = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    values = np.fromfile(
        bundle.path(stored.location), kind, math.prod(tensor.dims), offset=stored.offset or 0
    )
    return values.reshape(tuple(tensor.dims))


def _fold_constants(model: onnx.ModelProto, constants: dict[str, NDArray[Any]]) -> list[onnx.NodeProto]:
    """Evaluate the nodes whose inputs are all constant into `constants`, and return the other nodes."""
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    rest = []
    for node in model.graph.node:
        names = list(_input_names(node))
        if names and all(name in constants for name in names):
            results: Any = ReferenceEvaluator(node, opsets=opsets).run(
                None, {name: constants[name] for name in names}
            )
            constants.update(zip(node.output, results, strict=True))
        else:
            rest.append(node)
    return rest


def _input_names(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _input_names(inner)


def keep_needed(
    graph: onnx.GraphProto, nodes: list[onnx.NodeProto], constants: dict[str, NDArray[Any]]
) -> None:
    """Fill `graph` with those of these nodes and constants that its outputs depend on."""
    needed = {output.name for output in graph.output}
    kept = []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(_input_names(node))
            kept.append(node)
    for field in ("node", "initializer", "value_info"):
        graph.ClearField(field)
    graph.node.extend(reversed(kept))
    graph.initializer.extend(
        numpy_helper.from_array(array, name) for name, array in constants.items() if name in needed
    )
