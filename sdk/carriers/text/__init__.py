"""Messages as generated text. `vae` and `causal` write it; `receiver` reads it, with no model."""
