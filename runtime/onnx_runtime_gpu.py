"""ONNX Runtime on a GPU: the `cuda` and `webgpu` engines."""

import sys
from abc import abstractmethod
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import FloatTensors, Tensors
from stegokit.runtime.errors import EngineError, EngineUnavailableError
from stegokit.runtime.forking import ForkSafeLock, note_gpu_use, refuse_inherited_gpu
from stegokit.runtime.known_answers import check_known_answer
from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine, onnxruntime
from stegokit.runtime.precision import graph_precisions
from stegokit.runtime.requirements import SWAP_TO_GPU, require_module, require_nvidia_driver


class _GpuEngine(OnnxRuntimeEngine):
    """Loads every graph when it opens, and raises unless all pass the known-answer test."""

    provider: str
    remedy: str

    def __init__(self, bundle: Bundle, threads: int | None, precision: str) -> None:
        note_gpu_use()
        super().__init__(bundle, threads)
        self._precisions = graph_precisions(bundle, precision)
        for graph, chosen in self._precisions.items():
            check_known_answer(partial(self.run, graph), bundle, graph, chosen, self.name)

    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        refuse_inherited_gpu()
        return super().run(graph, inputs)

    def _load(self, graph: str) -> onnxruntime.InferenceSession:
        spec = self._bundle.graph(graph)
        if spec.cpu_only:
            raise EngineError(f"Graph {graph!r} runs on the cpu engine only.")
        model: Path | bytes = self._bundle.path(spec.file)
        if self._precisions[graph] == "fp16":
            require_module("onnx", "fp16")
            from stegokit.runtime.onnx_graphs import load_graph

            model = load_graph(self._bundle, graph, "fp16").SerializeToString()
        try:
            session = self._start(model)
        except Exception as error:
            raise EngineError(
                f"The {self.name} engine cannot load {graph!r}. {self.remedy} {error}"
            ) from error
        # Asked for a provider that cannot start, ONNX Runtime hands back a CPU session.
        if self.provider not in session.get_providers():
            raise EngineError(f"The {self.name} engine did not start. {self.remedy}")
        session.disable_fallback()  # ONNX Runtime before 1.23 ignores `enable_fallback=0`
        return session

    @abstractmethod
    def _start(self, model: Path | bytes) -> onnxruntime.InferenceSession: ...


class CudaEngine(_GpuEngine):
    name = "cuda"
    provider = "CUDAExecutionProvider"
    remedy = (
        f"It needs a visible GPU, and the CUDA and cuDNN that onnxruntime-gpu was built for: {SWAP_TO_GPU}."
    )

    def __init__(self, bundle: Bundle, threads: int | None, precision: str) -> None:
        if self.provider not in onnxruntime.get_available_providers():
            raise EngineUnavailableError(f"This onnxruntime has no CUDA support: {SWAP_TO_GPU}.")
        require_nvidia_driver()
        _preload_cuda()
        super().__init__(bundle, threads, precision)

    def _start(self, model: Path | bytes) -> onnxruntime.InferenceSession:
        # The defaults round inputs to TF32 (10-bit mantissas), and benchmark kernels for each new shape.
        settings = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
        return onnxruntime.InferenceSession(
            model, self._options(), providers=[(self.provider, settings)], enable_fallback=0
        )


class WebGpuEngine(_GpuEngine):
    name = "webgpu"
    provider = "WebGpuExecutionProvider"
    remedy = "It needs a GPU with its Vulkan driver and loader (libvulkan1), or Metal or Direct3D 12."
    _device_lock = ForkSafeLock()  # all sessions in a process share one device and its command queue

    def __init__(self, bundle: Bundle, threads: int | None, precision: str) -> None:
        require_module("onnxruntime_ep_webgpu", "webgpu")
        with self._device_lock:
            _register_webgpu()
        self._devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == self.provider]
        if not self._devices:
            raise EngineUnavailableError(f"The webgpu engine found no GPU. {self.remedy}")
        super().__init__(bundle, threads, precision)

    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        with self._device_lock:
            return super().run(graph, inputs)

    def close(self) -> None:
        with self._device_lock:
            super().close()

    def _start(self, model: Path | bytes) -> onnxruntime.InferenceSession:
        options = self._options()
        # The default layout has miscomputed convolutions of six channels.
        options.add_provider_for_devices(self._devices[:1], {"preferredLayout": "NCHW"})
        return onnxruntime.InferenceSession(model, options, enable_fallback=0)


@cache
def _preload_cuda() -> None:
    """Load the CUDA and cuDNN that pip installed. Warnings stay off stdout, which may carry a message."""
    with redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()


@cache
def _register_webgpu() -> None:
    import onnxruntime_ep_webgpu

    try:
        onnxruntime.register_execution_provider_library("stegokit", onnxruntime_ep_webgpu.get_library_path())
    except Exception as error:
        raise EngineError(f"Cannot load the WebGPU provider: upgrade onnxruntime. {error}") from error
