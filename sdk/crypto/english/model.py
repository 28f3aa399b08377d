"""A byte n-gram model of English. It uses only integers, so every platform predicts the same."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

BOUNDARY = 0  # the byte that stands before a message and ends it
TOTAL_BITS = 16  # a prediction's frequencies sum to at most 2 to this power
ESCAPE_WEIGHT = 256  # of all that shorter contexts predict
WEIGHTS = (0, *((2 + step % 2) << step // 2 for step in range(47)))  # 0, 2, 3, 4, 6, 8, 12, ...
MODEL_FILE = Path(__file__).with_name("ngrams.npz")
_MASS_BITS = 46
_ROOT = 0

Context = list[int]  # the nodes that match the end of the text so far, longest first


class NgramModel:
    """A trie in breadth-first order, whose root is node 0.

    Node `i` has `fanouts[i]` children. Node `i + 1` adds the byte `symbols[i]` to its parent, and predicts it
    with the weight `WEIGHTS[codes[i]]`.
    """

    def __init__(
        self, symbols: NDArray[np.uint8], codes: NDArray[np.uint8], fanouts: NDArray[np.uint8]
    ) -> None:
        self._symbols, self._codes = symbols.tobytes(), codes.tobytes()
        firsts = np.zeros(len(fanouts) + 1, np.int32)
        np.cumsum(fanouts, dtype=np.int32, out=firsts[1:])
        self._firsts = firsts.data  # quicker to index than the array

    def start(self) -> Context:
        return self.advance([_ROOT], BOUNDARY)

    def advance(self, context: Context, symbol: int) -> Context:
        firsts = self._firsts
        children = [self._symbols.find(symbol, firsts[node], firsts[node + 1]) + 1 for node in context]
        return [*(child for child in children if _ROOT < child < len(firsts) - 1), _ROOT]

    def predict(self, context: Context) -> NDArray[np.int64]:
        """257 rising edges: byte `b` has the frequencies from edge `b` up to edge `b + 1`."""
        mass, symbols, shares = 2**_MASS_BITS, b"", []
        for node in context:
            children = slice(self._firsts[node], self._firsts[node + 1])
            weights = [WEIGHTS[code] for code in self._codes[children]]
            unit = mass // (ESCAPE_WEIGHT + sum(weights))
            mass = unit * ESCAPE_WEIGHT
            symbols += self._symbols[children]
            shares += [unit * weight for weight in weights]
        masses = np.full(256, mass // 256, np.int64)
        np.add.at(masses, np.frombuffer(symbols, np.uint8), np.array(shares, np.int64))
        edges = np.zeros(257, np.int64)
        np.cumsum((masses * (2**TOTAL_BITS - 256) >> _MASS_BITS) + 1, out=edges[1:])
        return edges


@functools.cache
def load_model(path: Path = MODEL_FILE) -> NgramModel:
    with np.load(path) as arrays:
        return NgramModel(arrays["symbols"], arrays["codes"], arrays["fanouts"])
