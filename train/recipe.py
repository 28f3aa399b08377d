"""The fields that every training recipe has."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from stegokit.runtime.manifest import Record


class Recipe(Record):
    family: str
    name: str
    version: PositiveInt = 1
    description: str = ""
    data_credit: str = ""  # printed in the model card
    steps: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat = 1e-3
    warmup_steps: NonNegativeInt = 100
    decay_share: float = Field(0.3, ge=0, le=1)  # the last part of the run, where the rate falls to zero
    max_gradient_norm: PositiveFloat = 1.0
    precision: Literal["auto", "no", "fp16", "bf16"] = "auto"  # auto: mixed on a GPU, full on a CPU
    seed: NonNegativeInt = 0
    log_every: PositiveInt = 50
    checkpoint_every: PositiveInt = 1000

    def rate_factor(self, step: int) -> float:
        """Warm-up, a plateau, then a linear decay. A run on its plateau can be resumed with more steps."""
        warm = (step + 1) / (self.warmup_steps + 1)
        cool = (self.steps - step) / max(1.0, self.decay_share * self.steps)
        return min(1.0, warm, cool)
