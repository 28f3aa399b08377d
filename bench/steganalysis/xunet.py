"""XuNet as a detector, with its high-pass filter. It learns on crops, and scores a picture by their mean."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from stegokit.bench.steganalysis.cross_validation import Mask, Scores
from stegokit.media.pictures import Pixels
from stegokit.train.clpstnet.critic import XuNet

_CROP = 32
_PAIRS = 32  # in a batch
_LEARNING_RATE = 3e-3
_THRESHOLD_PAIRS = 100  # training pairs, whose median logit is the decision threshold


class XuNetDetector:
    """Faint changes are hard to learn from scratch, so each network is fine-tuned from the control's."""

    def __init__(self, ordinary: Sequence[Pixels], held_out: Sequence[Mask], *, steps: int) -> None:
        self._ordinary, self._held_out, self._steps = _crops(ordinary), held_out, steps
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._from_control: list[XuNet] = []

    def margins(self, carriers: Sequence[Pixels]) -> Scores:
        torch.manual_seed(0)
        pairs, margins = torch.stack([self._ordinary, _crops(carriers)]), np.empty((2, len(carriers)))
        is_control = not self._from_control
        for fold, test in enumerate(self._held_out):
            if is_control:
                self._from_control.append(XuNet(3, high_pass=True).to(self._device))
            network = self._from_control[fold] if is_control else deepcopy(self._from_control[fold])
            training = torch.from_numpy(np.flatnonzero(~test))
            self._train(network, pairs, training)
            sample = training[torch.randperm(len(training))[:_THRESHOLD_PAIRS]]
            margins[:, test] = self._logits(network, pairs[:, torch.from_numpy(test)]) - np.median(
                self._logits(network, pairs[:, sample])
            )
        return margins

    def _train(self, network: XuNet, pairs: Tensor, training: Tensor) -> None:
        optimiser = torch.optim.Adam(network.train().parameters(), _LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, self._steps)
        labels = torch.arange(2.0, device=self._device).repeat_interleave(_PAIRS)
        for _ in range(self._steps):
            pictures = training[torch.randint(len(training), (_PAIRS,))]
            batch = pairs[:, pictures, torch.randint(pairs.shape[2], (_PAIRS,))].flatten(0, 1)
            functional.binary_cross_entropy_with_logits(network(self._planes(batch)), labels).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()

    @torch.no_grad()
    def _logits(self, network: XuNet, pairs: Tensor) -> Scores:
        network.eval()
        logits = torch.cat([network(self._planes(batch)) for batch in pairs.flatten(0, 2).split(2 * _PAIRS)])
        return logits.reshape(pairs.shape[:3]).mean(2).double().cpu().numpy()

    def _planes(self, crops: Tensor) -> Tensor:
        return crops.to(self._device).permute(0, 3, 1, 2).float()


def _crops(pictures: Sequence[Pixels]) -> Tensor:
    """Pictures by crops by rows by columns by channels. Crops overlap by the filter's margin."""
    side = _CROP + 4
    stride = max(1, min(_CROP, len(pictures[0]) - side))
    crops = torch.from_numpy(np.stack(pictures)).unfold(1, side, stride).unfold(2, side, stride)
    return crops.flatten(1, 2).permute(0, 1, 3, 4, 2).contiguous()
