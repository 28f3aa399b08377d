"""Messages as generated text. The `receiver` runs no model; the writers are in `vae` and `causal`."""
