"""What the study of the robust model adds: the same quantisation and code, without the networks."""

import numpy as np

from stegokit import Engine, RobustCodec, load
from stegokit.bench.report.studies.cover import CoverStudy
from stegokit.carriers.robust.codec import LEAST_SIDE
from stegokit.runtime.engine import FloatTensors, Tensors
from stegokit.train.robust.networks import COMPENSATION


class _UntrainedEngine(Engine):
    """What the networks compute before training: a fixed share of the wanted change, and no restoration."""

    name = "none"

    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        if graph == "encoder":
            return {"change": inputs["wanted"] * np.float32(COMPENSATION)}
        return {"residual": np.zeros_like(inputs["stego"])}


class RobustStudy(CoverStudy, serves=RobustCodec):
    least_side = LEAST_SIDE

    def without_networks(self) -> RobustCodec:
        return load(
            self.codec.bundle.folder, RobustCodec, engine=_UntrainedEngine(), threads=self.codec.threads
        )
