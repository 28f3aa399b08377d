"""The Glow carrier: a generated picture whose latents are the message."""
