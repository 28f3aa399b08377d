import io

import numpy as np
import pytest
from PIL import Image

import stegokit


@pytest.fixture(scope="session")
def codec():
    return stegokit.load("clpstnet-jpeg", engine="cpu", threads=1)


@pytest.fixture(scope="session")
def saved(photo):
    """Makes a JPEG of the sample photograph's middle, or of `pixels`, with Pillow's options."""

    def save(size=(203, 141), mode="RGB", pixels=None, **options):
        width, height = size
        pixels = photo[200 - height // 2 :, 300 - width // 2 :][:height, :width] if pixels is None else pixels
        file = io.BytesIO()
        Image.fromarray(pixels).convert(mode).save(file, "JPEG", **{"quality": 85, **options})
        return file.getvalue()

    return save


@pytest.fixture(scope="session")
def decoded():
    return lambda file: np.asarray(Image.open(io.BytesIO(file)))
