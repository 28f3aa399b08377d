"""Recipes for the CLPSTNet presets."""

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


class CriticPlan(Record):
    every: PositiveInt = 10
    learning_rate: PositiveFloat = 1e-3
    high_pass: bool = False


class CoverRecipe(Recipe):
    """What the presets share."""

    crop: int = Field(ge=16)
    encoder: EncoderShape
    decoder: DecoderShape
    loss: LossWeights = LossWeights()
    critic: CriticPlan = CriticPlan()

    @property
    def multiple(self) -> int:
        return math.lcm(self.encoder.multiple, self.decoder.fold)

    @model_validator(mode="after")
    def _check_crop(self) -> "CoverRecipe":
        if self.crop % self.multiple:
            raise ValueError(f"crop must be a multiple of {self.multiple}")
        return self


class KeyedInputs(Record):
    encoder_head: tuple[PositiveInt, ...] = (16, 16)
    decoder_head: tuple[PositiveInt, ...] = (8,)
    guide: NonNegativeFloat = 1.0  # weight of the pull towards the least change that carries the bits


class Lesson(Record):
    """One stage of the curriculum. Covers rank from the most detailed, which hide changes best."""

    until: float = Field(gt=0, le=1)  # share of the run
    planes: PositiveInt | None = None
    easiest_share: float = Field(1, gt=0, le=1)


class ClpstnetRecipe(CoverRecipe):
    depth: int = Field(ge=1, le=9)  # D, the bit planes a pixel
    fill: float | None = Field(None, gt=0, le=9)  # planes that a full message takes, if fewer than all
    keyed: KeyedInputs | None = None  # without it, the paper's inputs
    curriculum: tuple[Lesson, ...] = ()

    def lesson(self, step: int) -> Lesson:
        return next((each for each in self.curriculum if step < each.until * self.steps), Lesson(until=1))
