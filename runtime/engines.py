"""Opening an engine by name. Only `auto` falls back to another when one fails."""

import logging
from importlib import import_module

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Engine
from stegokit.runtime.errors import EngineError, EngineUnavailableError
from stegokit.runtime.forking import refuse_inherited_gpu
from stegokit.runtime.precision import check_precision

# In the order that `auto` tries them.
_ACCELERATED = {
    "tensorrt": ("stegokit.runtime.tensorrt.engine", "TensorRtEngine"),
    "cuda": ("stegokit.runtime.onnx_runtime_gpu", "CudaEngine"),
    "webgpu": ("stegokit.runtime.onnx_runtime_gpu", "WebGpuEngine"),
}
ACCELERATED_ENGINES = tuple(_ACCELERATED)
ENGINE_NAMES = ("auto", "cpu", *ACCELERATED_ENGINES)

_log = logging.getLogger(__name__)


def open_engine(
    bundle: Bundle, name: str = "auto", *, threads: int | None = None, precision: str = "auto"
) -> Engine:
    """A GPU engine is returned only after it has passed the bundle's known-answer test.

    Precision `auto` means `fp32`, except that exported TensorRT plans keep their own precision.
    """
    if name not in ENGINE_NAMES:
        raise EngineError(f"There is no engine {name!r}: choose from {', '.join(ENGINE_NAMES)}.")
    check_precision(precision)
    if name == "auto":
        engine = _first_available(bundle, threads, precision)
        _log.info("Using the %s engine.", engine.name)
        return engine
    if name == "cpu":
        if precision == "fp16":
            raise EngineError("The cpu engine runs at fp32 only: fp16 needs a GPU engine.")
        from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine

        return OnnxRuntimeEngine(bundle, threads)
    refuse_inherited_gpu()
    module, class_name = _ACCELERATED[name]
    accelerated: Engine = getattr(import_module(module), class_name)(bundle, threads, precision)
    return accelerated


def _first_available(bundle: Bundle, threads: int | None, precision: str) -> Engine:
    for name in ACCELERATED_ENGINES:
        try:
            return open_engine(bundle, name, threads=threads, precision=precision)
        except EngineError as error:
            level = logging.DEBUG if isinstance(error, EngineUnavailableError) else logging.WARNING
            _log.log(level, "Passing over the %s engine: %s", name, error)
    return open_engine(bundle, "cpu", threads=threads, precision=precision)
