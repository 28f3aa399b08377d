"""A short message in a photograph, which survives compression and resizing."""
