"""Compression for short English messages: a frozen n-gram model, and an arithmetic coder."""
