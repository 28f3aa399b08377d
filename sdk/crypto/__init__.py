"""Keys, keystreams, and the frame that holds an encrypted message."""
