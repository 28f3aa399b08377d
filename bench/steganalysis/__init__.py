"""Detectors that learn to tell carriers from ordinary pictures and text, and fair trials of them."""
