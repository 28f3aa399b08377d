"""The four graphs of a Glow bundle, for one picture at a time. Arrays have their channels first."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.errors import EngineError
from stegokit.media.pictures import Pixels
from stegokit.runtime.engine import Engine

Item = TypeVar("Item", bound=np.generic)


class Flow:
    def __init__(self, engine: Engine, stride: int) -> None:
        self._engine, self.stride = engine, stride

    def thumbnail_of(self, planes: NDArray[Item]) -> NDArray[Item]:
        """A view of the thumbnail: every `stride`-th sample each way."""
        return planes[:, :: self.stride, :: self.stride]

    def draw_thumbnail(self, latents: Floats) -> Pixels:
        thumbnail = self._run("thumbnail_inverse", latents=latents)["thumbnail"]
        return np.rint(thumbnail).clip(0, 255).astype(np.uint8)

    def upsample(self, thumbnail: Pixels, latents: Floats) -> Pixels:
        """The picture, from its thumbnail and the other latents."""
        return self._run("inverse", thumbnail=thumbnail, latents=latents)["picture"].astype(np.uint8)

    def generate(self, latents: Floats) -> Pixels:
        return self.upsample(self.draw_thumbnail(self.thumbnail_of(latents)), latents)

    def bounds(self, planes: Pixels) -> tuple[Floats, Floats]:
        """The lowest and highest latent that rounds to each sample."""
        outputs = self._run("forward", picture=planes)
        return outputs["lower"], outputs["upper"]

    def thumbnail_latents(self, planes: Pixels) -> Floats:
        return self._run("thumbnail_forward", thumbnail=self.thumbnail_of(planes))["latents"]

    def _run(self, graph: str, **inputs: Floats | Pixels) -> dict[str, Floats]:
        batch = {name: np.ascontiguousarray(array[None], np.float32) for name, array in inputs.items()}
        outputs = {name: array[0] for name, array in self._engine.run(graph, batch).items()}
        if not all(np.isfinite(array).all() for array in outputs.values()):
            raise EngineError(
                f"Graph {graph!r} overflowed on the {self._engine.name} engine: try engine='cpu'."
            )
        return outputs
