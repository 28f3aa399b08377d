"""The robust model's training settings."""

from pydantic import Field, PositiveInt

from stegokit.carriers.robust.bands import MIN_BODY_VALUES
from stegokit.train.clpstnet.recipe import CoverRecipe
from stegokit.train.robust.networks import COMPENSATION


class RobustRecipe(CoverRecipe):
    """`crop` is in thumbnail pixels."""

    batch_size: int = Field(ge=4)  # a batch is split four ways between distortions
    side: int = Field(192, ge=96, le=512)  # of the thumbnail
    coefficients: int = Field(9216, ge=MIN_BODY_VALUES)  # used by the body of a full-length message
    message_bytes: PositiveInt = 512  # the capacity to aim for; export lowers it if the model cannot keep it
    psnr: float = 45.25  # of plain QIM, before a hard cover is given more strength

    @property
    def energy(self) -> float:
        """The sum of squared quantisation steps at which plain QIM gives `psnr`."""
        return float(12 * self.side**2 * 255**2 / 10 ** (self.psnr / 10) / COMPENSATION**2)
