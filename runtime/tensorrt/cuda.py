"""The CUDA driver calls that the engine makes, each with its status checked."""

import ctypes
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from stegokit.runtime.errors import EngineError, EngineUnavailableError
from stegokit.runtime.manifest import Shape
from stegokit.runtime.requirements import require_module, require_nvidia_driver


class Gpu:
    """The first visible GPU. After `open()`, make every call inside `with gpu.current()`."""

    def __init__(self) -> None:
        require_nvidia_driver()
        require_module("cuda.bindings", "tensorrt")
        try:
            self.driver: Any = import_module("cuda.bindings.driver")
            self.call("cuInit", 0)
            self._device = self.call("cuDeviceGet", 0)
        except (ImportError, RuntimeError) as error:
            raise EngineUnavailableError(
                f"CUDA found no usable GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES. {error}"
            ) from error

    @property
    def description(self) -> str:
        """Identifies the GPU in a plan. Boards of one name can differ in their multiprocessor count."""
        name = self.call("cuDeviceGetName", 256, self._device).split(b"\0")[0].decode()
        major, minor, count = (
            self.call(
                "cuDeviceGetAttribute",
                getattr(self.driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{attribute}"),
                self._device,
            )
            for attribute in ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR", "MULTIPROCESSOR_COUNT")
        )
        return f"{name} (compute capability {major}.{minor}, {count} multiprocessors)"

    def call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self.driver, function)(*arguments)
        if status != self.driver.CUresult.CUDA_SUCCESS:
            raise EngineError(f"{function} failed with {status.name}.")
        return results[0] if results else None

    def open(self) -> None:
        """Retain the primary context, which TensorRT and PyTorch share, and create a stream."""
        self._context = self.call("cuDevicePrimaryCtxRetain", self._device)
        try:
            with self.current():
                self.stream = self.call(
                    "cuStreamCreate", int(self.driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
                )
        except EngineError:
            self.call("cuDevicePrimaryCtxRelease", self._device)
            raise

    def close(self) -> None:
        try:
            with self.current():
                self.call("cuStreamDestroy", self.stream)
        finally:
            self.call("cuDevicePrimaryCtxRelease", self._device)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Make the CUDA context current on this thread, and restore the caller's afterwards."""
        self.call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent")

    def capture(self, enqueue: Callable[[], None]) -> Any:
        """Record what `enqueue` puts on the stream, without running it, as a graph for cuGraphLaunch."""
        # The global mode would make other threads' CUDA calls fail meanwhile.
        mode = self.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        self.call("cuStreamBeginCapture", self.stream, mode)
        graph = None
        try:
            try:
                enqueue()
            finally:
                graph = self.call("cuStreamEndCapture", self.stream)
            return self.call("cuGraphInstantiate", graph, 0)
        finally:
            if graph is not None:
                self.call("cuGraphDestroy", graph)


class Memory:
    """Device or pinned host memory that is reallocated only when it must grow."""

    def __init__(self, gpu: Gpu, *, pinned: bool = False) -> None:
        self._gpu = gpu
        self._allocate, self._free = (
            ("cuMemAllocHost", "cuMemFreeHost") if pinned else ("cuMemAlloc", "cuMemFree")
        )
        self.address = 0
        self.size = 0

    def reserve(self, size: int) -> None:
        size = max(size, 1)  # TensorRT wants an address even for an empty tensor
        if size > self.size:
            self.free()
            self.address, self.size = int(self._gpu.call(self._allocate, size)), size

    def free(self) -> None:
        address, self.address, self.size = self.address, 0, 0
        if address:
            self._gpu.call(self._free, address)


class Buffer:
    """A tensor on the device, and `array`, its copy in pinned host memory."""

    array: NDArray[Any]

    def __init__(self, gpu: Gpu, dtype: DTypeLike) -> None:
        self._gpu = gpu
        self._dtype = np.dtype(dtype)
        self._host = Memory(gpu, pinned=True)
        self.device = Memory(gpu)

    def resize(self, shape: Shape) -> None:
        size = math.prod(shape) * self._dtype.itemsize
        self.array = np.empty(0, self._dtype)  # the old one may point at memory that is about to be freed
        self._host.reserve(size)
        self.device.reserve(size)
        pinned = (ctypes.c_char * self._host.size).from_address(self._host.address)
        self.array = np.ndarray(shape, self._dtype, memoryview(pinned))

    def upload(self) -> None:
        self._copy("cuMemcpyHtoDAsync", self.device, self._host)

    def download(self) -> None:
        self._copy("cuMemcpyDtoHAsync", self._host, self.device)

    def free(self) -> None:
        self.array = np.empty(0, self._dtype)
        self._host.free()
        self.device.free()

    def _copy(self, function: str, target: Memory, source: Memory) -> None:
        if self.array.size:
            self._gpu.call(function, target.address, source.address, self.array.nbytes, self._gpu.stream)
