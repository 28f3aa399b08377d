"""The `cpu` engine, and the one place that imports ONNX Runtime."""

import os

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Engine, FloatTensors, Tensors
from stegokit.runtime.errors import EngineError, ModelError
from stegokit.runtime.forking import ForkSafeLock, after_fork, leak
from stegokit.runtime.interrupts import cancellable
from stegokit.runtime.requirements import REINSTALL

__all__ = ["OnnxRuntimeEngine", "onnxruntime"]

_FATAL_ONLY = 4  # a log level: every other failure is raised

# Read once, when onnxruntime is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

try:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
except (ImportError, AttributeError) as broken:  # as after uninstalling one of two that share files
    raise EngineError(f"ONNX Runtime is missing or broken ({broken}): {REINSTALL}.") from broken


class OnnxRuntimeEngine(Engine):
    name = "cpu"

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self._bundle = bundle
        self._threads = threads
        self._sessions: dict[str, onnxruntime.InferenceSession] = {}
        self._lock = ForkSafeLock()
        after_fork(self, OnnxRuntimeEngine._abandon_sessions)

    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        session = self._session(graph)
        names = self._bundle.manifest.graphs[graph].outputs
        options = onnxruntime.RunOptions()
        options.log_severity_level = _FATAL_ONLY
        try:
            with cancellable(lambda: setattr(options, "terminate", True)):
                return dict(zip(names, session.run(names, inputs, options), strict=True))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise EngineError(f"The {self.name} engine failed to run graph {graph!r}: {error}") from error

    def close(self) -> None:
        with self._lock:
            super().close()
            self._sessions.clear()

    def _abandon_sessions(self) -> None:
        """A forked child has none of the threads in a session's pool, so it loads its own sessions."""
        leak(self._sessions)
        self._sessions = {}

    def _session(self, graph: str) -> onnxruntime.InferenceSession:
        with self._lock:
            self._require_open()
            if graph not in self._sessions:
                self._bundle.verify()
                self._sessions[graph] = self._load(graph)
            return self._sessions[graph]

    def _load(self, graph: str) -> onnxruntime.InferenceSession:
        path = self._bundle.path(self._bundle.graph(graph).file)
        try:
            return onnxruntime.InferenceSession(path, self._options(), providers=["CPUExecutionProvider"])
        except Exception as error:
            raise ModelError(f"Cannot load {path}: {error}") from error

    def _options(self) -> onnxruntime.SessionOptions:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads or 0
        options.log_severity_level = _FATAL_ONLY
        # Each graph has its own thread pool. Left busy-waiting, an idle one would slow the next graph.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return options
