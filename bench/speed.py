"""The calls whose speed is measured, with the graphs loaded and the carrier in memory."""

from functools import partial
from typing import Any

import numpy as np

from stegokit.bench.exchange import full_load
from stegokit.bench.latency import Latency
from stegokit.crypto.keys import Key
from stegokit.errors import ModelError
from stegokit.media.pictures import Pixels


class Workload:
    """`embed`, with its self-check, and `extract` for one random message: by default, all that fits.

    A generated picture gets the size of `cover`.
    """

    def __init__(self, codec: Any, cover: Pixels, message_bytes: int | None = None) -> None:
        where, most = full_load(codec, cover, (cover.shape[1], cover.shape[0]))
        self.message = np.random.default_rng(0).bytes(most if message_bytes is None else message_bytes)
        self.key = Key.generate()
        self.embed = partial(codec.embed, self.message, self.key, **where)
        stego = self.embed()
        self.extract = partial(
            codec.extract, stego.text if codec.spec.reads == "text" else stego.pixels, self.key
        )
        if self.extract() != self.message:
            raise ModelError(f"{codec.name} did not return the message that was being timed.")

    def bits_per_second(self, latency: Latency) -> float:
        return 8 * len(self.message) * latency.calls / latency.total
