"""The `tensorrt` engine."""

import weakref
from collections.abc import Mapping
from functools import partial

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Engine, FloatTensors, Tensors
from stegokit.runtime.errors import EngineError
from stegokit.runtime.forking import ForkSafeLock, after_fork, leak, note_gpu_use, refuse_inherited_gpu
from stegokit.runtime.known_answers import check_known_answer, known_answer
from stegokit.runtime.manifest import GraphSpec, Shape
from stegokit.runtime.precision import graph_precisions
from stegokit.runtime.tensorrt.build import Profile
from stegokit.runtime.tensorrt.cuda import Gpu
from stegokit.runtime.tensorrt.plans import Plan, PlanStore, widened_profile
from stegokit.runtime.tensorrt.session import Session


class TensorRtEngine(Engine):
    """Loads every graph at once. Threads take turns on one stream; open several engines to overlap them."""

    name = "tensorrt"

    def __init__(self, bundle: Bundle, threads: int | None, precision: str) -> None:
        self._bundle = bundle
        self._gpu = Gpu()
        self._plans = PlanStore(bundle)
        self._lock = ForkSafeLock()
        # For each graph: a session for the manifest's range of shapes, and at most one for other shapes.
        self._sessions: dict[str, list[Session]] = {}
        note_gpu_use()
        self._gpu.open()
        self._free = weakref.finalize(self, _free, self._gpu, self._sessions)
        after_fork(self, TensorRtEngine._abandon_sessions)
        try:
            with self._gpu.current():
                for graph, chosen in graph_precisions(bundle, precision).items():
                    plan = self._plans.exported(graph)
                    if plan is None or (precision != "auto" and plan.metadata.origin.precision != chosen):
                        session = self._load_cached(graph, chosen, bundle.graph(graph).inputs)
                    else:
                        session = self._load(graph, plan)
                    self._sessions[graph] = [self._checked(graph, session)]
        except BaseException:
            self._free()
            raise

    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        refuse_inherited_gpu()
        shapes = _checked_shapes(graph, self._bundle.graph(graph), inputs)
        with self._lock:
            self._require_open()
            with self._gpu.current():
                return self._session(graph, shapes).run(inputs)

    def close(self) -> None:
        with self._lock:
            super().close()
            self._free()

    def _abandon_sessions(self) -> None:
        """They are the parent's to free: a forked child must not call the driver."""
        self._free.detach()
        leak(self._sessions)

    def _session(self, graph: str, shapes: Mapping[str, Shape]) -> Session:
        sessions = self._sessions[graph]
        for session in sessions:
            if session.metadata.covers(shapes):
                return session
        if len(sessions) > 1:
            sessions.pop().close()
        profile = widened_profile(self._bundle.graph(graph), shapes, known_answer(self._bundle, graph)[0])
        session = self._load_cached(graph, sessions[0].metadata.origin.precision, profile)
        sessions.append(self._checked(graph, session))
        return session

    def _load(self, graph: str, plan: Plan) -> Session:
        return Session(self._gpu, self._plans.builder.library, plan, self._bundle.graph(graph).outputs)

    def _load_cached(self, graph: str, precision: str, profile: Profile) -> Session:
        return self._plans.load_cached(graph, precision, profile, partial(self._load, graph))

    def _checked(self, graph: str, session: Session) -> Session:
        try:
            check_known_answer(session.run, self._bundle, graph, session.metadata.origin.precision, self.name)
        except BaseException:
            session.close()
            raise
        return session


def _checked_shapes(graph: str, spec: GraphSpec, inputs: Tensors) -> dict[str, Shape]:
    """Refuse a wrong type, which would be cast silently, or a wrong shape, which would start a build."""
    if spec.cpu_only:
        raise EngineError(f"Graph {graph!r} runs on the cpu engine only.")
    if inputs.keys() != spec.inputs.keys():
        raise EngineError(f"Graph {graph!r} takes {', '.join(spec.inputs)}, not {', '.join(inputs)}.")
    for name, wanted in spec.inputs.items():
        array = inputs[name]
        axes = zip(wanted.min, array.shape, wanted.max, strict=False)
        if (
            array.dtype != wanted.dtype
            or array.ndim != len(wanted.min)
            or any(least == most != size for least, size, most in axes)
        ):
            raise EngineError(
                f"Input {name!r} of graph {graph!r} is {array.dtype} {array.shape}, "
                f"and must be {wanted.dtype} shaped like {wanted.opt}."
            )
    return {name: array.shape for name, array in inputs.items()}


def _free(gpu: Gpu, sessions: dict[str, list[Session]]) -> None:
    try:
        with gpu.current():
            while sessions:
                for session in sessions.popitem()[1]:
                    session.close()
    finally:
        gpu.close()
