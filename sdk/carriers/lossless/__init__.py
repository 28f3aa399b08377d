"""A message in a photograph that is saved without loss."""
