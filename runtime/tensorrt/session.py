"""One loaded plan: its execution context, its buffers, and the CUDA graph of its current shapes."""

import logging
from collections.abc import Mapping
from typing import Any

from stegokit.runtime.engine import FloatTensors, Tensors
from stegokit.runtime.errors import EngineError
from stegokit.runtime.manifest import Shape
from stegokit.runtime.tensorrt.cuda import Buffer, Gpu, Memory
from stegokit.runtime.tensorrt.library import Library
from stegokit.runtime.tensorrt.plans import Plan

_log = logging.getLogger(__name__)


class Session:
    """Not thread-safe: the caller holds a lock, and makes the GPU's context current."""

    def __init__(self, gpu: Gpu, library: Library, plan: Plan, outputs: tuple[str, ...]) -> None:
        self.metadata = plan.metadata
        self._gpu, self._library = gpu, library
        self._runtime = library.api.Runtime(library.logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan.data)
        if self._engine is None:
            raise library.failure(
                f"cannot load a plan built for {plan.metadata.origin.gpu} on {gpu.description}: "
                "check that it supports this GPU and driver, and that there is free memory"
            )
        self._config: Any = None
        self._context = self._create_context()
        if self._context is None:
            raise library.failure("cannot create an execution context")
        self._inputs, self._outputs = (
            {name: Buffer(gpu, library.api.nptype(self._engine.get_tensor_dtype(name))) for name in names}
            for names in (plan.metadata.profile, outputs)
        )
        self._activations = Memory(gpu)
        self._shapes: Mapping[str, Shape] | None = None  # of the last run, if it succeeded
        self._cuda_graph: Any = None
        self._may_capture = not library.is_rtx

    def run(self, inputs: Tensors) -> FloatTensors:
        shapes = {name: inputs[name].shape for name in self._inputs}
        repeated, self._shapes = shapes == self._shapes, None
        if not repeated:
            self._bind(shapes)
        elif self._cuda_graph is None and self._may_capture:
            # Only on the second run: the first after a change of shape does work that cannot be captured.
            self._capture()
        for name, buffer in self._inputs.items():
            buffer.array[...] = inputs[name]
        try:
            if self._cuda_graph is None:
                self._enqueue()
            else:
                self._gpu.call("cuGraphLaunch", self._cuda_graph, self._gpu.stream)
        finally:
            # Wait after a failure too, or a copy in progress could use a buffer that has been freed.
            self._gpu.call("cuStreamSynchronize", self._gpu.stream)
        self._shapes = shapes
        return {name: buffer.array.copy() for name, buffer in self._outputs.items()}

    def close(self) -> None:
        self._drop_cuda_graph()
        # TensorRT frees each with its last reference, and each must go before the object that created it.
        del self._context, self._config, self._engine, self._runtime
        for buffer in (self._inputs | self._outputs).values():
            buffer.free()
        self._activations.free()

    def _create_context(self) -> Any:
        api = self._library.api
        # By default a context allocates the memory that the profile's largest shapes would need.
        strategy = api.ExecutionContextAllocationStrategy.USER_MANAGED
        if not self._library.is_rtx:
            return self._engine.create_execution_context(strategy)
        # TensorRT-RTX swaps in faster kernels as it runs, so only it knows when to capture.
        self._config = self._engine.create_runtime_config()
        self._config.set_execution_context_allocation_strategy(strategy)
        self._config.cuda_graph_strategy = api.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
        return self._engine.create_execution_context(self._config)

    def _bind(self, shapes: Mapping[str, Shape]) -> None:
        # A CUDA graph holds the context's shapes and addresses, and is invalid once they change.
        self._drop_cuda_graph()
        for name, shape in shapes.items():
            if not self._context.set_input_shape(name, shape):
                raise self._library.failure(f"refused shape {shape} for {name!r}")
        for name, buffer in (self._inputs | self._outputs).items():
            dims = self._context.get_tensor_shape(name)
            try:
                shape = tuple(dims)
            except ValueError:  # an invalid result has a length of -1
                shape = (-1,)
            if min(shape, default=0) < 0:
                raise self._library.failure(f"cannot work out the shape of {name!r} from {dict(shapes)}")
            buffer.resize(shape)
            if not self._context.set_tensor_address(name, buffer.device.address):
                raise self._library.failure(f"refused the address of {name!r}")
        # Zero can mean "unknown", so then take the size for the largest shapes.
        needed = self._context.update_device_memory_size_for_shapes() or self._engine.device_memory_size_v2
        self._activations.reserve(needed)
        self._context.set_device_memory(self._activations.address, self._activations.size)

    def _enqueue(self) -> None:
        for buffer in self._inputs.values():
            buffer.upload()
        if not self._context.execute_async_v3(int(self._gpu.stream)):
            raise self._library.failure("failed to execute")
        for buffer in self._outputs.values():
            buffer.download()

    def _capture(self) -> None:
        try:
            self._cuda_graph = self._gpu.capture(self._enqueue)
        except EngineError as error:
            # Loops and conditionals cannot be captured. The context still runs them.
            self._may_capture = False
            _log.debug("Running without a CUDA graph: %s", error)

    def _drop_cuda_graph(self) -> None:
        cuda_graph, self._cuda_graph = self._cuda_graph, None
        if cuda_graph is not None:
            self._gpu.call("cuGraphExecDestroy", cuda_graph)
