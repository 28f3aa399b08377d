"""CLPSTNet for carriers that are saved without loss."""

from stegokit.train.lossless.cover_model_task import LosslessRecipe as Recipe
from stegokit.train.lossless.cover_model_task import LosslessTask as Task

__all__ = ["Recipe", "Task"]
