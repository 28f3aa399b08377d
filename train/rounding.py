"""Rounding pictures to the 8 bits of a file."""

from torch import Tensor


def straight_through(soft: Tensor, hard: Tensor) -> Tensor:
    """The value of `hard` with the gradient of `soft`."""
    return hard.detach() + (soft - soft.detach())


def to_8_bits(picture: Tensor) -> Tensor:
    """For training: gradients pass as if nothing were rounded or clipped."""
    return straight_through(picture, picture.round().clamp(0, 255))


def round_half_up(picture: Tensor) -> Tensor:
    """For exported graphs: ties round up, where `torch.round` would take the even level."""
    return (picture + 0.5).clamp(0, 255).floor()
