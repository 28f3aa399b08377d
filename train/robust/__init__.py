"""The CLPSTNet preset whose message survives compression and resizing."""

from stegokit.train.robust.recipe import RobustRecipe as Recipe
from stegokit.train.robust.task import RobustTask as Task

__all__ = ["Recipe", "Task"]
