"""Measuring any model: `stegokit bench` runs `speed`, and `stegokit evaluate` runs `report`."""
