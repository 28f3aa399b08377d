"""Files, pictures and text, as users have them."""
