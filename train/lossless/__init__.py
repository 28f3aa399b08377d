"""CLPSTNet for carriers that are saved without loss."""

from stegokit.train.lossless.recipe import ClpstnetRecipe as Recipe
from stegokit.train.lossless.task import ClpstnetTask as Task

__all__ = ["Recipe", "Task"]
