"""A short message in a photograph, that survives lossy compression and resizing."""
