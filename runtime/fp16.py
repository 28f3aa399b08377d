"""Converting a graph to mixed FP16 and FP32. A strongly typed TensorRT network has no flag that does so."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

# These take nearly all the time. Arithmetic on pixels stays FP32: near 255, FP16 values are 1/8 apart.
_ALWAYS_FP16 = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
# Run these ops in FP16 when all their inputs are FP16.
_FP16_IF_INPUTS_ARE = {"Add", "Concat", "LeakyRelu", "PRelu", "Relu"}


def to_fp16(nodes: list[NodeProto], constants: dict[str, NDArray[Any]]) -> list[NodeProto]:
    """Return mixed-precision nodes, adding their weights to `constants`.

    Each FP16 result is also cast back to FP32 under its old name. The caller removes the unused casts.
    """
    converted: list[NodeProto] = []
    computed_in_fp16: set[str] = set()
    cast_to_fp16: set[str] = set()

    def as_fp16(name: str) -> str:
        if name in constants:
            constants[_fp16_name(name)] = constants[name].astype(np.float16)
        elif name not in computed_in_fp16 and name not in cast_to_fp16:
            converted.append(helper.make_node("Cast", [name], [_fp16_name(name)], to=TensorProto.FLOAT16))
            cast_to_fp16.add(name)
        return _fp16_name(name)

    for node in nodes:
        follows_inputs = node.op_type in _FP16_IF_INPUTS_ARE and all(
            name in computed_in_fp16 or name in constants for name in node.input
        )
        if node.op_type not in _ALWAYS_FP16 and not follows_inputs:
            converted.append(node)
            continue
        (output,) = node.output
        fp16_node = deepcopy(node)
        fp16_node.input[:] = [name and as_fp16(name) for name in node.input]
        fp16_node.output[:] = [_fp16_name(output)]
        computed_in_fp16.add(output)
        converted += [
            fp16_node,
            helper.make_node("Cast", [_fp16_name(output)], [output], to=TensorProto.FLOAT),
        ]
    return converted


def _fp16_name(name: str) -> str:
    return f"{name}.fp16"


def is_half(name: str) -> bool:
    return name.endswith(_fp16_name(""))
