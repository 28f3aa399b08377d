"""Recipes for the lossless models."""

from pydantic import Field, NonNegativeFloat, PositiveInt

from stegokit.runtime.manifest import Record
from stegokit.train.clpstnet.recipe import CoverRecipe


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
