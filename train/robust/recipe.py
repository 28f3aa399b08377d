"""What a recipe for the robust preset says."""

from pydantic import Field, PositiveInt

from stegokit.carriers.robust.bands import LEAST_BODY_VALUES
from stegokit.train.clpstnet.recipe import CoverRecipe
from stegokit.train.robust.networks import COMPENSATION


class RobustRecipe(CoverRecipe):
    """`crop` is in thumbnail pixels."""

    batch_size: int = Field(ge=4)  # a batch is shared between kinds of damage
    side: int = Field(192, ge=96, le=512)  # of the thumbnail
    coefficients: int = Field(9216, ge=LEAST_BODY_VALUES)  # that the body of a full message takes
    message_bytes: PositiveInt = 512  # the capacity to aim for; export lowers it if the model cannot keep it
    psnr: float = 45.25  # of the fixed transform, before a hard cover is given more strength

    @property
    def energy(self) -> float:
        """The sum of squared steps over a whole spectrum that gives `psnr` before the encoder has its say."""
        return float(12 * self.side**2 * 255**2 / 10 ** (self.psnr / 10) / COMPENSATION**2)
