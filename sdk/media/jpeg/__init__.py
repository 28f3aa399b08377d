"""JPEG files (ITU-T T.81) as quantised DCT coefficients, read and written in memory without loss.

`coefficients.Jpeg` is the way in. `structure` parses a file's headers, `sequential` and `progressive_*` code
its scans, and `metadata` decides what else a carrier keeps.
"""
