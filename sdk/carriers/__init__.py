"""The carrier contract, and a folder for each carrier. No carrier imports another."""
