"""Between a plane's samples and its blocks of coefficients, in floating point."""

import numpy as np

from stegokit.arrays import Floats

# Row u is the cosine of frequency u, over 8 samples.
COSINES = np.cos(np.pi * np.outer(np.arange(8), np.arange(8) + 0.5) / 8) / np.sqrt([8] + 7 * [4])[:, None]
# For each zigzag position, 8 times its vertical frequency plus its horizontal one.
ZIGZAG = np.array(
    sorted(range(64), key=lambda at: (at // 8 + at % 8, at // 8 if (at // 8 + at % 8) % 2 else at % 8))
)
BASIS = np.kron(COSINES, COSINES)[ZIGZAG].astype(np.float32)  # zigzag position by sample


def to_samples(blocks: Floats, basis: Floats = BASIS) -> Floats:
    """From blocks down by blocks across by 64. Mid grey is zero. The basis may hold the steps."""
    down, across = blocks.shape[:2]
    samples: Floats = blocks.reshape(-1, 64) @ basis
    return samples.reshape(down, across, 8, 8).swapaxes(1, 2).reshape(8 * down, 8 * across)


def to_blocks(samples: Floats) -> Floats:
    """The inverse of `to_samples`. Any leading axes are kept."""
    *leading, height, width = samples.shape
    blocks: Floats = samples.reshape(*leading, height // 8, 8, width // 8, 8).swapaxes(-3, -2).reshape(-1, 64)
    return np.asarray(blocks @ BASIS.T, np.float32).reshape(*leading, height // 8, width // 8, 64)
