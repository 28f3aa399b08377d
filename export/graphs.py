"""A PyTorch module as an ONNX graph, and the check that the two agree."""

import logging
import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from stegokit.errors import ModelError
from stegokit.runtime.engine import Engine, Tensors
from stegokit.runtime.known_answers import relative_error
from stegokit.runtime.manifest import GraphSpec, InputSpec

OPSET = 18  # the newest that every supported TensorRT parses in full


@dataclass(frozen=True)
class Graph:
    """A module to export. Inputs are in the order of its `forward`.

    `examples` are realistic inputs of different shapes, on which ONNX must match PyTorch. The first is
    traced, so none of its dynamic axes may be 1. It is also stored as the known answer, so keep it small.
    An axis is dynamic where an input's `min` and `max` differ, unless `dynamic_shapes` is given.
    """

    module: nn.Module
    inputs: Mapping[str, InputSpec]
    outputs: tuple[str, ...]
    examples: tuple[tuple[Tensor, ...], ...]
    tolerance: float = 1e-4  # relative to the largest output, or to 1 if that is greater
    fp16: bool = False
    cpu_only: bool = False
    dynamic_shapes: Any = None
    rewrite: Callable[[onnx.ModelProto], onnx.ModelProto] | None = None

    def spec(self, name: str) -> GraphSpec:
        return GraphSpec(
            file=f"{name}.onnx",
            inputs=dict(self.inputs),
            outputs=self.outputs,
            tolerance=self.tolerance,
            fp16=self.fp16,
            cpu_only=self.cpu_only,
        )

    def named_inputs(self, example: tuple[Tensor, ...]) -> Tensors:
        return {name: tensor.contiguous().numpy() for name, tensor in zip(self.inputs, example, strict=True)}

    def torch_outputs(self, example: tuple[Tensor, ...]) -> Tensors:
        with torch.no_grad():
            result = self.module.eval()(*example)
        tensors = (result,) if isinstance(result, Tensor) else result
        return {name: tensor.numpy() for name, tensor in zip(self.outputs, tensors, strict=True)}


def round_to_half(model: nn.Module) -> None:
    """Round weights to half precision in place, so that PyTorch and the graphs hold the same values."""
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and tensor.half().isfinite().all():
            tensor.copy_(tensor.half())


def to_onnx(graphs: Mapping[str, Graph]) -> dict[str, onnx.ModelProto]:
    """Graphs that differ only in their `rewrite` are traced once."""
    traced: dict[nn.Module, onnx.ModelProto] = {}
    for graph in graphs.values():
        if graph.module not in traced:
            traced[graph.module] = _trace(graph)
    copies = {name: deepcopy(traced[graph.module]) for name, graph in graphs.items()}
    return {
        name: graph.rewrite(copies[name]) if graph.rewrite else copies[name] for name, graph in graphs.items()
    }


def _trace(graph: Graph) -> onnx.ModelProto:
    dynamic = tuple(
        {
            axis: torch.export.Dim.DYNAMIC
            for axis, (least, most) in enumerate(zip(spec.min, spec.max, strict=True))
            if least != most
        }
        for spec in graph.inputs.values()
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            graph.module.eval(),
            graph.examples[0],
            input_names=list(graph.inputs),
            output_names=list(graph.outputs),
            dynamic_shapes=graph.dynamic_shapes or dynamic,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # These hold stack traces, with the paths of the exporting machine.
    body = model.graph
    parts: list[Any] = [
        model,
        body,
        *body.node,
        *body.input,
        *body.output,
        *body.value_info,
        *body.initializer,
    ]
    for part in parts:
        part.ClearField("metadata_props")
    return model


def check_parity(name: str, graph: Graph, engine: Engine) -> None:
    for example in graph.examples:
        found = engine.run(name, graph.named_inputs(example))
        for output, expected in graph.torch_outputs(example).items():
            error, allowed = relative_error(found[output], expected), graph.tolerance
            if error > allowed:
                raise ModelError(
                    f"Graph {name!r} differs from PyTorch: {output!r} is off by {error:.3g}, "
                    f"and {allowed:.3g} is allowed."
                )
