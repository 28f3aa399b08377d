"""What a recipe for the JPEG family says."""

from pydantic import Field, model_validator

from stegokit.train.clpstnet.trunks import DecoderShape
from stegokit.train.recipe import Recipe


class JpegRecipe(Recipe):
    crop: int = Field(ge=24, multiple_of=8)
    qualities: tuple[int, int] = (60, 96)  # the lowest and highest, on libjpeg's scale
    network: DecoderShape

    @model_validator(mode="after")
    def _check(self) -> "JpegRecipe":
        if 4 % self.network.fold:
            raise ValueError("network.fold must be 1, 2 or 4")
        if not 1 <= self.qualities[0] <= self.qualities[1] <= 100:
            raise ValueError("qualities must rise, from 1 to 100")
        return self
