"""A causal model's key-value (KV) cache, with a sliding window.

The texts of a beam share one pool of slots, and each masks those that are not its own. So their common
beginning is stored once, and forking a text copies no keys.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.errors import InputError
from stegokit.runtime.engine import Engine, Tensors
from stegokit.runtime.manifest import GraphSpec

CACHE_GROWTH = 32  # slots at a time: the graph reads the whole cache, and engines prefer shapes that repeat
KEPT_DIVISOR = 4  # a full window starts again from its last quarter
MASKED_SCORE = -1e4  # added to attention scores, and finite at half precision

Slots = NDArray[np.intp]


class _SlotPool:
    """The graph returns only the new keys and values, so that no step copies the cache."""

    def __init__(self, engine: Engine, graph: str, spec: GraphSpec) -> None:
        self._engine, self._graph = engine, graph
        self.max_chunk, self.window = spec.inputs["tokens"].max[1], spec.inputs["unused"].max[-1]
        self.masks_each_token = len(spec.inputs["unused"].max) == 2  # older graphs take one mask for all
        self.free = self.window
        self._names = [name for name in spec.inputs if name.startswith("past")]
        self._heads, _, self._width = spec.inputs[self._names[0]].min
        self._memory = np.empty(len(self._names) * self._heads * self.window * self._width, np.float32)
        self.clear()

    def clear(self) -> None:
        self._cache = self._view(0)

    def _view(self, slots: int) -> Floats:
        shape = len(self._names), self._heads, slots, self._width
        return self._memory[: math.prod(shape)].reshape(shape)

    def _grow(self, slots: int) -> None:
        """Move the entries in place, last first. Allocating would cost several times as much as copying."""
        old, self._cache = self._cache, self._view(slots)
        for before, after in zip(old[::-1], self._cache[::-1], strict=True):
            after[:, : old.shape[2]] = before
            after[:, old.shape[2] :] = 0

    def allocate(self, count: int, held: Sequence[Slots]) -> Slots:
        """The first `count` slots that are not `held`."""
        is_free = np.ones(self.window, bool)
        is_free[np.concatenate(held)] = False
        slots, self.free = is_free.nonzero()[0][:count], int(is_free.sum()) - count
        if (end := int(slots[-1]) + 1) > self._cache.shape[2]:
            self._grow(min(self.window, end + -end % CACHE_GROWTH))
        return slots

    def run(
        self, tokens: Sequence[int], positions: Sequence[int], seen: Sequence[Slots], slots: Slots
    ) -> Floats:
        """Each token attends to its `seen` slots and to new tokens at earlier positions, and fills a slot."""
        unused = np.full((len(tokens), self._cache.shape[2]), MASKED_SCORE, np.float32)
        for mask, visible in zip(unused, seen, strict=True):
            mask[visible] = 0
        inputs: Tensors = {
            "tokens": np.array([tokens], np.int64),
            "positions": np.array([positions], np.int64),
            "unused": unused if self.masks_each_token else unused[0],
            **dict(zip(self._names, self._cache, strict=True)),
        }
        outputs = self._engine.run(self._graph, inputs)
        self._cache[:, :, slots] = outputs["present"]
        return outputs["logits"]


class KvCache:
    """One text's context. `copy.copy` forks it. Feeding some forks frees the slots of all the others."""

    def __init__(self, engine: Engine, graph: str, spec: GraphSpec, pinned: int = 0) -> None:
        """The first `pinned` tokens, such as an instruction, stay when the window slides."""
        self._pool, self._pinned = _SlotPool(engine, graph, spec), pinned
        if pinned > self._pool.window // 2:
            raise InputError("The instruction takes over half of the model's window: shorten it.")
        self._tokens: tuple[int, ...] = ()
        self._slots: Slots = np.empty(0, np.intp)

    @property
    def free_slots(self) -> int:
        return self._pool.free

    def feed(self, tokens: Sequence[int]) -> Floats:
        """Read these tokens, and return the logits of the next."""
        pool = self._pool
        if len(self._tokens) + len(tokens) > pool.window:
            tokens = [*self._tokens, *tokens]
            tokens = [*tokens[: self._pinned], *tokens[-pool.window // KEPT_DIVISOR :]]
            self._tokens, self._slots = (), self._slots[:0]
            pool.clear()
        # Run the first token alone: its huge activations would coarsen the int8 scale of the others.
        starts = sorted({0, *range(0 if self._tokens else 1, len(tokens), pool.max_chunk)})
        for start, end in pairwise([*starts, len(tokens)]):
            chunk, used = tokens[start:end], len(self._tokens)
            slots = pool.allocate(len(chunk), [self._slots])
            logits: Floats = pool.run(
                chunk, range(used, used + len(chunk)), [self._slots] * len(chunk), slots
            )[-1]
            self._extend(chunk, slots)
        return logits

    @staticmethod
    def feed_forks(forks: Sequence["KvCache"], tokens: Sequence[int]) -> Floats:
        """Read one token into each of at most `free_slots` forks of equal length. Return a row for each."""
        pool, seen = forks[0]._pool, [fork._slots for fork in forks]
        slots, positions = pool.allocate(len(forks), seen), [len(each) for each in seen]
        size = pool.max_chunk if pool.masks_each_token else 1
        batches = [slice(first, first + size) for first in range(0, len(forks), size)]
        logits = [pool.run(tokens[rows], positions[rows], seen[rows], slots[rows]) for rows in batches]
        for fork, token, slot in zip(forks, tokens, slots[:, None], strict=True):
            fork._extend([token], slot)
        return np.concatenate(logits)

    def _extend(self, tokens: Sequence[int], slots: Slots) -> None:
        self._tokens, self._slots = (*self._tokens, *tokens), np.concatenate([self._slots, slots])
