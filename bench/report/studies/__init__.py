"""A study for each kind of carrier. Every module here is imported, so a new one needs no listing."""
