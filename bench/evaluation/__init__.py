"""`stegokit evaluate`: how much a model's carriers hold, how they look, and whether they can be detected."""
