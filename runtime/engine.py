"""The base class of every engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from stegokit.runtime.errors import EngineError

Tensors = Mapping[str, NDArray[np.float32 | np.int32 | np.int64]]  # a graph's inputs, by name
FloatTensors = Mapping[str, NDArray[np.float32]]  # and its outputs


class Engine(ABC):
    """Runs the ONNX graphs of one bundle. A subclass gives `name` and `run`, which many threads may call.

    Example:
        >>> stegokit.load("glow-terrain", engine="cpu").engine.name
        'cpu'
    """

    name: str
    _closed = False

    @abstractmethod
    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        """Return the graph's outputs by name, in new arrays that the caller may change.

        Args:
            graph: A name in the bundle's `manifest.graphs`.
            inputs: An array for each of that graph's inputs.

        Raises:
            EngineError: The graph failed, or the engine is closed.
        """

    def close(self) -> None:
        """Free whatever the loaded graphs hold. From then on, `run` raises `EngineError`."""
        self._closed = True

    def _require_open(self) -> None:
        if self._closed:
            raise EngineError(f"This {self.name} engine is closed: load the model again.")
