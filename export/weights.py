"""One safetensors file that holds a bundle's weights, for its ONNX graphs and for resuming training."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
from numpy.typing import NDArray
from onnx import helper, numpy_helper

_INLINE_ELEMENTS = 256  # shapes and other small constants stay in the graph, for shape inference


def share_weights(models: Iterable[onnx.ModelProto], state: Mapping[str, NDArray[Any]], path: Path) -> None:
    """Write `state` and the graphs' large constants to `path`, and make the graphs refer to it.

    Equal tensors are stored once, and at half precision where that loses nothing.
    """
    stored = {name: _fp16_if_exact(array) for name, array in state.items()}
    names = {_fingerprint(array): name for name, array in stored.items()}
    references: list[tuple[onnx.TensorProto, str]] = []
    for model in models:
        for tensor in model.graph.initializer:
            original = numpy_helper.to_array(tensor)
            if original.size <= _INLINE_ELEMENTS:
                continue
            array = _fp16_if_exact(original)
            name = names.setdefault(_fingerprint(array), f"graph.{len(stored)}")
            stored.setdefault(name, array)
            references.append((tensor, name))
            if array.dtype != original.dtype:
                _cast_to_fp32_in_graph(model.graph, tensor)
    data = safetensors.numpy.save(stored)
    path.write_bytes(data)
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    for tensor, name in references:
        begin, end = header[name]["data_offsets"]
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": path.name, "offset": start + begin, "length": end - begin}.items():
            tensor.external_data.add(key=key, value=str(value))


def _fp16_if_exact(array: NDArray[Any]) -> NDArray[Any]:
    array = np.asarray(array, order="C")
    if array.dtype != np.float32:
        return array
    with np.errstate(over="ignore"):
        half = array.astype(np.float16)
    return half if np.array_equal(half, array) else array


def _fingerprint(array: NDArray[Any]) -> tuple[str, bytes]:
    return array.dtype.str, hashlib.sha256(array.tobytes()).digest()


def _cast_to_fp32_in_graph(graph: onnx.GraphProto, tensor: onnx.TensorProto) -> None:
    fp32_name = tensor.name
    tensor.name, tensor.data_type = f"{fp32_name}.half", onnx.TensorProto.FLOAT16
    graph.node.insert(0, helper.make_node("Cast", [tensor.name], [fp32_name], to=onnx.TensorProto.FLOAT))
