"""Space-to-depth and depth-to-space on 2x2 blocks.

Neither function reshapes, so an exported graph holds no sizes and runs on pictures of any size.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

BLOCK_OFFSETS = ((0, 0), (0, 1), (1, 0), (1, 1))  # row and column within a 2x2 block


def squeeze(grid: Tensor) -> Tensor:
    """The same as `pixel_unshuffle(grid, 2)`."""
    return _by_channel([grid[..., row::2, column::2] for row, column in BLOCK_OFFSETS])


def interleave(parts: Sequence[Tensor]) -> Tensor:
    """A grid of twice the size, with one part at each of `BLOCK_OFFSETS` in every block."""
    return functional.pixel_shuffle(_by_channel(parts), 2)


def _by_channel(parts: Sequence[Tensor]) -> Tensor:
    channels = parts[0].shape[1]
    order = [part * channels + channel for channel in range(channels) for part in range(len(parts))]
    return torch.cat(list(parts), 1).index_select(1, torch.tensor(order, device=parts[0].device))
