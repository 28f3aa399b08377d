"""The CLPSTNet preset that steers changes to a JPEG's coefficients."""

from stegokit.train.jpeg.recipe import JpegRecipe as Recipe
from stegokit.train.jpeg.task import JpegTask as Task

__all__ = ["Recipe", "Task"]
