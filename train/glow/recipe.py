"""The fields of a Glow recipe."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from stegokit.runtime.manifest import Record
from stegokit.train.recipe import Recipe


class Architecture(Record):
    glow_levels: int = Field(2, ge=1, le=4)
    glow_steps: PositiveInt = 6  # in each level
    glow_width: PositiveInt = 64
    pixel_widths: tuple[PositiveInt, ...] = Field((32, 64, 96), min_length=1, max_length=3)  # finest first
    pixel_blocks: PositiveInt = 2  # residual blocks in each coupling

    @property
    def side_step(self) -> int:
        """A picture's sides must be multiples of this."""
        return 1 << (self.glow_levels + len(self.pixel_widths))


class GlowRecipe(Recipe):
    precision: Literal["auto", "no", "fp16", "bf16"] = "no"  # means must be right to 0.1 of a grey level
    weight_decay: NonNegativeFloat = 0.03
    side: PositiveInt = 64  # of the training crops
    shrink_to: PositiveInt | None = None  # larger pictures are first shrunk until this is their short side
    rotate: bool = False  # also train on quarter turns, as for satellite pictures
    exclude: tuple[str, ...] = ()  # folders to leave out
    calibration_pictures: PositiveInt = 600  # samples that export draws to choose the code rate
    architecture: Architecture = Architecture()

    @model_validator(mode="after")
    def _check_sides(self) -> "GlowRecipe":
        if self.side % self.architecture.side_step:
            raise ValueError(
                f"side must be a multiple of {self.architecture.side_step} for this architecture"
            )
        if self.shrink_to is not None and self.shrink_to < self.side:
            raise ValueError("shrink_to must be at least side")
        return self
