"""What the recipes of the cover families share."""

import math

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from stegokit.runtime.manifest import Record
from stegokit.train.clpstnet.trunks import DecoderShape, EncoderShape
from stegokit.train.recipe import Recipe


class LossWeights(Record):
    """The defaults are the paper's."""

    ssim: NonNegativeFloat = 0.5
    ms_ssim: NonNegativeFloat = 0.5
    mse: NonNegativeFloat = 0.3  # of pictures scaled from -1 to 1
    bce: NonNegativeFloat = 1.0
    adversarial: NonNegativeFloat = 0.1
    target_psnr: PositiveFloat | None = None  # dB; adds a distortion term whose weight adapts to hold it


class CriticSettings(Record):
    every: PositiveInt = 10  # steps between the critic's updates
    learning_rate: PositiveFloat = 1e-3
    high_pass: bool = False


class CoverRecipe(Recipe):
    crop: int = Field(ge=16)
    encoder: EncoderShape
    decoder: DecoderShape
    loss: LossWeights = LossWeights()
    critic: CriticSettings = CriticSettings()

    @property
    def multiple(self) -> int:
        return math.lcm(self.encoder.multiple, self.decoder.fold)

    @model_validator(mode="after")
    def _check_crop(self) -> "CoverRecipe":
        if self.crop % self.multiple:
            raise ValueError(f"crop must be a multiple of {self.multiple}")
        return self
