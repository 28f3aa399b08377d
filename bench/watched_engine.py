"""An engine that reports on the one it wraps."""

import time

from stegokit.runtime.engine import Engine, FloatTensors, Tensors


class WatchedEngine(Engine):
    """Adds up the processor time spent in graphs, and keeps each graph's last inputs."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.name = engine, engine.name
        self.seconds = 0.0
        self.inputs: dict[str, Tensors] = {}

    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        self.inputs[graph] = inputs
        start = time.process_time()
        outputs = self._engine.run(graph, inputs)
        self.seconds += time.process_time() - start
        return outputs

    def close(self) -> None:
        self._engine.close()
