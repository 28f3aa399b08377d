"""Array types that the whole SDK shares."""

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint8]  # zeros and ones
Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Pixels = NDArray[np.uint8]  # 8-bit samples, usually height by width by channels
