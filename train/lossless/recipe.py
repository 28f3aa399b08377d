"""Recipes for the lossless models."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from stegokit.runtime.manifest import Record
from stegokit.train.clpstnet.recipe import CoverRecipe


class KeyedInputs(Record):
    encoder_head: tuple[PositiveInt, ...] = (16, 16)
    decoder_head: tuple[PositiveInt, ...] = (8,)
    guide: NonNegativeFloat = 1.0  # weight of the pull towards the least change that carries the bits


class CurriculumStage(Record):
    """One stage of the curriculum: how many bit planes it fills, and what share of the covers it draws on."""

    until: float = Field(gt=0, le=1)  # share of the run
    planes: PositiveInt | None = None
    easiest_share: float = Field(1, gt=0, le=1)


class ClpstnetRecipe(CoverRecipe):
    depth: int = Field(ge=1, le=9)  # D, the bit planes a pixel
    fill: float | None = Field(None, gt=0, le=9)  # planes that a full message takes, if fewer than all
    keyed: KeyedInputs | None = None  # without it, the paper's inputs
    high_pass: bool = False  # filter the paper's inputs, so that the networks learn faint changes sooner
    curriculum: tuple[CurriculumStage, ...] = ()
    easiest: Literal["detailed", "smooth"] = "detailed"  # the covers that the curriculum starts with
    clipped_share: float = Field(0, ge=0, le=1)  # of crops, overexposed or underexposed until they clip
    frozen_norm_share: float = Field(0, ge=0, le=1)  # the last part of the run, on fixed batch statistics

    @model_validator(mode="after")
    def _check_inputs(self) -> "ClpstnetRecipe":
        if self.keyed and self.high_pass:
            raise ValueError("high_pass is for the paper's inputs, so leave out either it or keyed")
        return self

    def stage(self, step: int) -> CurriculumStage:
        return next(
            (each for each in self.curriculum if step < each.until * self.steps), CurriculumStage(until=1)
        )
