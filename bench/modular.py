"""Plain arithmetic in place of a keyed CLPSTNet's encoder and decoder, to show what they add.

A sample carries up to three bits in its value plus the key plane, modulo 8.
"""

import numpy as np

from stegokit.arrays import Floats
from stegokit.runtime.engine import Engine, Tensors

_LEVELS = 3
_LLR = 8


class ModularEngine(Engine):
    name = "modular"

    def __init__(self, depth: int) -> None:
        self._depth = depth

    def run(self, graph: str, inputs: Tensors) -> dict[str, Floats]:
        key = inputs["key"].astype(np.int16)
        if graph == "decoder":
            total = inputs["stego"].astype(np.int16) + key
            bits = np.concatenate([total >> level & 1 for level in range(_LEVELS)], 1)[:, : self._depth]
            return {"soft": (_LLR - 2 * _LLR * bits).astype(np.float32)}
        cover = inputs["cover"].astype(np.int16)
        wanted, mask = np.zeros_like(cover), np.zeros_like(cover)
        for plane, signs in enumerate(inputs["bits"].swapaxes(0, 1)):
            wanted[:, plane % 3] |= (signs < 0).astype(np.int16) << plane // 3
            mask[:, plane % 3] |= (signs != 0).astype(np.int16) << plane // 3
        lowest = -((mask + (key >> _LEVELS & 1)) >> 1)  # a spare key bit settles ties between up and down
        stego = cover + lowest + (wanted - cover - key - lowest & mask)
        stego += (mask + 1) * ((stego < 0).astype(np.int16) - (stego > 255))
        return {"stego": stego.astype(np.float32)}
