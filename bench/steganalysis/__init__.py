"""Detectors that learn to tell carriers from ordinary pictures and text, and their cross-validation."""
