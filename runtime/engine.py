"""The contract that every engine keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from stegokit.runtime.errors import EngineError

Tensors = Mapping[str, NDArray[Any]]


class Engine(ABC):
    """Runs the graphs of one bundle. Safe to call from many threads."""

    name: str
    _closed = False

    @abstractmethod
    def run(self, graph: str, inputs: Tensors) -> Tensors:
        """Return the graph's outputs by name, in arrays that the caller owns, or raise `EngineError`."""

    def close(self) -> None:
        """Free whatever the loaded graphs hold. From then on, `run` raises `EngineError`."""
        self._closed = True

    def _require_open(self) -> None:
        if self._closed:
            raise EngineError(f"This {self.name} engine is closed: load the model again.")
