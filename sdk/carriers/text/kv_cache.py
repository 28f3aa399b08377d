"""A causal model's key-value (KV) cache, with a sliding window."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from stegokit.runtime.engine import Engine, Tensors
from stegokit.runtime.manifest import GraphSpec

CACHE_GROWTH = 32  # slots at a time: the graph reads the whole cache, and engines prefer shapes that repeat
KEPT_DIVISOR = 4  # a full window starts again from its last quarter
MASKED_SCORE = -1e4  # added to attention scores, and finite at half precision


class KvCache:
    """The graph returns only the new keys and values, so that no step copies the cache."""

    def __init__(self, engine: Engine, graph: str, spec: GraphSpec) -> None:
        self._engine, self._graph = engine, graph
        self._max_chunk, self._window = spec.inputs["tokens"].max[1], spec.inputs["unused"].max[0]
        self._names = [name for name in spec.inputs if name.startswith("past")]
        self._heads, _, self._width = spec.inputs[self._names[0]].min
        self._memory = np.empty(len(self._names) * self._heads * self._window * self._width, np.float32)
        self._reset()

    def _reset(self) -> None:
        self._tokens: list[int] = []
        self._cache = self._view(0)

    def _view(self, slots: int) -> NDArray[np.float32]:
        shape = len(self._names), self._heads, slots, self._width
        return self._memory[: math.prod(shape)].reshape(shape)

    def _grow(self, slots: int) -> None:
        """Move the entries in place, last first. Allocating would cost several times as much as copying."""
        old, self._cache = self._cache, self._view(slots)
        for before, after in zip(old[::-1], self._cache[::-1], strict=True):
            after[:, : old.shape[2]] = before
            after[:, old.shape[2] :] = 0

    def feed(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Read these tokens, and return the logits of the next."""
        if len(self._tokens) + len(tokens) > self._window:
            tokens = [*self._tokens, *tokens][-self._window // KEPT_DIVISOR :]
            self._reset()
        # Run the first token alone: its huge activations would coarsen the int8 scale of the others.
        starts = sorted({0, *range(0 if self._tokens else 1, len(tokens), self._max_chunk)})
        for start, end in pairwise([*starts, len(tokens)]):
            logits = self._run(tokens[start:end])
        return logits

    def _run(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        used, end = len(self._tokens), len(self._tokens) + len(tokens)
        if end > self._cache.shape[2]:
            self._grow(min(self._window, end + -end % CACHE_GROWTH))
        unused = np.zeros(self._cache.shape[2], np.float32)
        unused[used:] = MASKED_SCORE
        inputs: Tensors = {
            "tokens": np.array([tokens], np.int64),
            "positions": np.arange(used, end, dtype=np.int64)[None],
            "unused": unused,
            **dict(zip(self._names, self._cache, strict=True)),
        }
        outputs = self._engine.run(self._graph, inputs)
        self._cache[:, :, used:end] = outputs["present"]
        self._tokens += tokens
        logits: NDArray[np.float32] = outputs["logits"][0]
        return logits
