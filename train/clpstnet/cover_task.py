"""The training that all CLPSTNet models share: photographs, the paper's loss and the critic."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from stegokit.train.clpstnet.critic import XuNet
from stegokit.train.clpstnet.losses import PsnrConstraint, bit_scores, mse, psnr, structural_similarity
from stegokit.train.clpstnet.recipe import CoverRecipe
from stegokit.train.images import grid, load_images
from stegokit.train.task import Loss, Task


class CoverTask(Task):
    model: nn.ModuleDict
    recipe: CoverRecipe

    def __init__(self, recipe: CoverRecipe, encoder: nn.Module, decoder: nn.Module, channels: int) -> None:
        super().__init__(recipe)
        self.model = nn.ModuleDict({"encoder": encoder, "decoder": decoder})
        self.critic = XuNet(channels, high_pass=recipe.critic.high_pass)
        self.constraint = PsnrConstraint(recipe.loss.target_psnr) if recipe.loss.target_psnr else None

    def load_data(self, source: Path) -> None:
        self.photos = load_images(source, min_side=self.recipe.crop)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [
            torch.optim.Adam(self.model.parameters(), self.recipe.learning_rate, fused=True),
            torch.optim.SGD(self.critic.parameters(), self.recipe.critic.learning_rate, momentum=0.9),
        ]

    def score(self, cover: Tensor, stego: Tensor, llrs: Tensor, bits: Tensor) -> Loss:
        """The paper's loss without its adversarial term."""
        weights = self.recipe.loss
        ssim, ms_ssim = (each.mean() for each in structural_similarity(cover, stego))
        bce, accuracy = bit_scores(llrs, bits)
        total = (
            weights.ssim * (1 - ssim)
            + weights.ms_ssim * (1 - ms_ssim)
            + weights.mse * mse(cover, stego).mean() / 127.5**2
            + weights.bce * bce
        )
        if self.constraint is not None:
            total = total + self.constraint(cover, stego)
        scores = {"psnr": psnr(cover, stego).mean(), "ssim": ssim, "ms_ssim": ms_ssim}
        return Loss(total, scores | {"bce": bce, "accuracy": accuracy})

    def adversarial_loss(self, cover: Tensor, stego: Tensor, step: int) -> Tensor:
        """The encoder's loss against the critic, plus the critic's own loss every `critic.every` steps."""
        if not self.recipe.loss.adversarial:
            return cover.new_zeros(())
        # Covers and stegos go in one batch, or batch normalisation would erase their difference.
        pictures = torch.cat([cover, stego])
        frozen = {name: parameter.detach() for name, parameter in self.critic.named_parameters()}
        logits = functional_call(self.critic, frozen, pictures)[len(cover) :]
        total = self.recipe.loss.adversarial * functional.softplus(logits).mean()
        if step % self.recipe.critic.every == 0:
            cover_logits, stego_logits = self.critic(pictures.detach()).chunk(2)
            total = (
                total + (functional.softplus(cover_logits) + functional.softplus(-stego_logits)).mean() / 2
            )
        return total


def comparison(cover: Tensor, stego: Tensor) -> Tensor:
    """Rows of covers, stegos, and their differences enlarged sixteen times."""
    return grid(torch.cat([cover, stego, 128 + 16 * (stego - cover)]), len(cover)) / 255
