"""Engines for measuring, to pass to `stegokit.load`. Two test whether messages depend on rounding."""

import sys
import threading
from copy import deepcopy
from importlib import import_module

import onnx

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Engine, FloatTensors, Tensors
from stegokit.runtime.fp16 import is_half
from stegokit.runtime.onnx_graphs import load_graph
from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine, onnxruntime
from stegokit.runtime.precision import graph_precisions
from stegokit.runtime.requirements import require_module


class OpenVinoEngine(Engine):
    """The bundle's own files on OpenVINO, which shares no kernels with ONNX Runtime."""

    name = "openvino"

    def __init__(self, bundle: Bundle) -> None:
        require_module("openvino", "crosscheck")
        # Importing OpenVINO reports to Intel, unless this package cannot be imported.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
        core = import_module("openvino").Core()
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": 1,
            "ENABLE_CPU_PINNING": False,
        }
        self._bundle, self._lock = bundle, threading.Lock()
        self._graphs = {
            graph: core.compile_model(bundle.path(bundle.graph(graph).file), "CPU", settings)
            for graph in graph_precisions(bundle, "fp32")
        }

    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        with self._lock:
            self._require_open()
            results = self._graphs[graph](dict(inputs))
        return {name: results[name] for name in self._bundle.graph(graph).outputs}

    def close(self) -> None:
        with self._lock:
            super().close()
            self._graphs.clear()


class RoundedFp16Engine(OnnxRuntimeEngine):
    """The FP16 graphs that a GPU gets: each operator sums in FP32, and its result is rounded to FP16.

    Given those graphs as they are, a CPU runtime would drop the rounding between operators.
    """

    name = "rounded-fp16"

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle, threads=1)
        self._precisions = graph_precisions(bundle, "fp16")

    def _load(self, graph: str) -> onnxruntime.InferenceSession:
        model = load_graph(self._bundle, graph, self._precisions[graph])
        nodes = [step for index, node in enumerate(model.graph.node) for step in _rounded(node, index)]
        model.graph.ClearField("node")
        model.graph.node.extend(nodes)
        return onnxruntime.InferenceSession(
            model.SerializeToString(), self._options(), ["CPUExecutionProvider"]
        )


def _rounded(node: onnx.NodeProto, index: int) -> list[onnx.NodeProto]:
    if node.op_type == "Cast" or not is_half(node.output[0]):
        return [deepcopy(node)]
    wide = deepcopy(node)
    wide.input[:] = [name and f"{index}.input.{place}" for place, name in enumerate(node.input)]
    wide.output[:] = [f"{index}.output"]
    widenings = (
        onnx.helper.make_node("Cast", [narrow], [name], to=onnx.TensorProto.FLOAT)
        for narrow, name in zip(node.input, wide.input, strict=True)
        if name
    )
    narrowing = onnx.helper.make_node("Cast", wide.output, node.output, to=onnx.TensorProto.FLOAT16)
    return [*widenings, wide, narrowing]


class RecordingEngine(Engine):
    """Runs another engine, and keeps each graph's last inputs."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.name, self.inputs = engine, engine.name, dict[str, Tensors]()

    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        self.inputs[graph] = inputs
        return self._engine.run(graph, inputs)
