"""Int8 copies of a writer's step graph. A step is limited by memory bandwidth, so they are much faster.

The receiver runs no model, so quantisation can affect only the text's fluency, never the message.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from stegokit.carriers.text.codec import INT8_GRAPH
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.onnx_graphs import keep_needed

MAX_KL_BITS = 0.02
INT8_TOLERANCE = 1.0  # no element-wise check: `check_int8` compares distributions instead
_MIN_ELEMENTS = 2**15  # smaller matrices stay in float
_BLOCKS = {8: (128, 64), 4: (64, 32)}  # block sizes by bit width: the first that divides a row, or the last
_COMMON_TOKENS = 8192
_CONTRIB = "com.microsoft"
_EPSILON = np.float32(1e-12)

Matrix = NDArray[np.float32]


class _MatMulBuilder:
    """Builds the nodes that replace one MatMul by a constant matrix."""

    def __init__(self, graph: onnx.GraphProto, name: str) -> None:
        self._graph, self.name = graph, name
        self.nodes: list[onnx.NodeProto] = []

    def constant(self, array: Any) -> str:
        name = f"{self.name}.constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{self.name}.node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output


# Takes the input's name, the matrix (outputs by inputs) and that matrix's name; returns the result's name.
_Replacement = Callable[[_MatMulBuilder, str, Matrix, str], str]


def quantise_on_load(model: onnx.ModelProto) -> onnx.ModelProto:
    """Standard quantise and dequantise nodes, which ONNX Runtime fuses. No weight is stored twice."""

    def replace(builder: _MatMulBuilder, source: str, matrix: Matrix, name: str) -> str:
        def rounded(value: str, scale: Any, **axis: int) -> str:
            levels = builder.constant(np.float32(scale)), builder.constant(np.zeros_like(scale, np.int8))
            return builder.node(
                "DequantizeLinear", builder.node("QuantizeLinear", value, *levels, **axis), *levels, **axis
            )

        weights = rounded(builder.node("Transpose", name), _row_scales(matrix), axis=1)
        peak = builder.node("ReduceMax", builder.node("Abs", source), builder.constant([-1]))
        peak = builder.node("Add", peak, builder.constant(np.float32(1e-6)))
        result = builder.node("MatMul", rounded(builder.node("Div", source, peak), 1 / 127), weights)
        return builder.node("Mul", result, peak)

    return _replace_matmuls(model, replace)


def quantise_transformer(model: onnx.ModelProto, *, per_row: bool) -> onnx.ModelProto:
    """Quantise with ONNX Runtime's contrib operators. Scales `per_row` save a fifth of the time.

    Otherwise each block has a scale, which copes better with a transformer's outliers.
    """

    def replace(builder: _MatMulBuilder, source: str, matrix: Matrix, _: str) -> str:
        if builder.name == "logits":
            return _output_layer(builder, source, matrix, rare_bits=4 if per_row else 8)
        if per_row:
            return _per_row(builder, *_equalised(builder, source, matrix))
        return _per_block(builder, source, matrix, bits=8)

    model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))
    return _replace_matmuls(model, replace)


def _output_layer(builder: _MatMulBuilder, source: str, matrix: Matrix, rare_bits: int) -> str:
    """BPE ids rise as tokens get rarer. Rare tokens are seldom written, so they can have fewer bits."""
    mean = matrix.mean(0)
    shared = builder.node("MatMul", source, builder.constant(mean[:, None]))
    source, matrix = _equalised(builder, source, matrix - mean)
    parts = zip(np.split(matrix, [_COMMON_TOKENS]), (8, rare_bits), strict=True)
    logits = [_per_block(builder, source, part, bits) for part, bits in parts if len(part)]
    return builder.node("Add", builder.node("Concat", *logits, axis=-1), shared)


def _equalised(builder: _MatMulBuilder, source: str, matrix: Matrix) -> tuple[str, Matrix]:
    """Scale every column to unit RMS. This shrinks outlier activations, whose weights are tiny."""
    sizes = np.sqrt(np.square(matrix).mean(0)) + _EPSILON
    return builder.node("Mul", source, builder.constant(sizes)), matrix / sizes


def _per_row(builder: _MatMulBuilder, source: str, matrix: Matrix) -> str:
    scales = _row_scales(matrix)
    constants = builder.constant(np.rint(matrix.T / scales).astype(np.int8)), builder.constant(scales)
    return builder.node("DynamicQuantizeMatMul", source, *constants, domain=_CONTRIB)


def _row_scales(matrix: Matrix) -> Matrix:
    # Seven bits, because sums of eight-bit products saturate on x86 without VNNI.
    scales: Matrix = np.abs(matrix).max(1) / 63 + _EPSILON
    return scales


def _per_block(builder: _MatMulBuilder, source: str, matrix: Matrix, bits: int) -> str:
    (outputs, inputs), middle = matrix.shape, 2 ** (bits - 1)
    block = next((size for size in _BLOCKS[bits] if inputs % size == 0), _BLOCKS[bits][-1])
    blocks = np.pad(matrix, [(0, 0), (0, -inputs % block)]).reshape(outputs, -1, block)
    # Map each block's largest weight to the most negative level, which reaches one step further.
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(2)[..., None], 2) / -middle + _EPSILON
    levels = (np.rint(blocks / scales) + middle).clip(0, 2 * middle - 1).astype(np.uint8)
    packed = levels[..., ::2] | levels[..., 1::2] << 4 if bits == 4 else levels
    constants = builder.constant(packed), builder.constant(scales[..., 0])
    shape = {"K": inputs, "N": outputs, "bits": bits, "block_size": block}
    return builder.node("MatMulNBits", source, *constants, domain=_CONTRIB, accuracy_level=4, **shape)


def _replace_matmuls(model: onnx.ModelProto, replace: _Replacement) -> onnx.ModelProto:
    graph = model.graph
    large = {tensor.name: tensor for tensor in graph.initializer if np.prod(tensor.dims) >= _MIN_ELEMENTS}
    transposed = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Transpose"}
    nodes = []
    for node in graph.node:
        name = transposed.get(node.input[1], node.input[1]) if node.op_type in ("MatMul", "Gemm") else ""
        if name not in large:
            nodes.append(node)
            continue
        builder, matrix = _MatMulBuilder(graph, node.output[0]), numpy_helper.to_array(large[name])
        if (name != node.input[1]) == any(each.name == "transB" and each.i for each in node.attribute):
            matrix, name = matrix.T, builder.node("Transpose", name)
        result = replace(builder, node.input[0], matrix, name)
        last = helper.make_node(
            "Add" if node.input[2:] else "Identity", [result, *node.input[2:]], node.output
        )
        nodes += [*builder.nodes, last]
    keep_needed(graph, nodes, {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer})
    return model


def check_int8(bundle: Bundle, logits: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> tuple[Bundle, str]:
    """Drop the int8 graph if its KL divergence from the float one is too high. Also return the verdict."""
    pairs = (torch.from_numpy(np.stack(pair)).log_softmax(-1).numpy() for pair in logits)
    kl = np.mean([(np.exp(exact) * (exact - rounded)).sum(-1).mean() for exact, rounded in pairs]) / np.log(2)
    verdict = f"KL from the float graph {kl:.4f} bits a token"
    if kl <= MAX_KL_BITS:
        return bundle, f"Used by the cpu engine: {verdict}"
    graphs = dict(bundle.manifest.graphs)
    bundle.path(graphs.pop(INT8_GRAPH).file).unlink()
    manifest = bundle.manifest.model_copy(update={"graphs": graphs})
    return Bundle(bundle.folder, manifest), f"Left out: {verdict}"
