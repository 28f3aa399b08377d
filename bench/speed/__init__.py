"""Timing a codec and its graphs, beside baselines."""
