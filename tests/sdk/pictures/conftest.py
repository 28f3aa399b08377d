import io

import pytest

from stegokit.carriers.results import StegoImage
from stegokit.media.formats import Output
from stegokit.media.pictures import read_picture


@pytest.fixture(scope="session")
def saved():
    def save(image, format="PNG", **options):
        image.save(file := io.BytesIO(), format, **options)
        return file.getvalue()

    return save


@pytest.fixture(scope="session")
def resaved():
    """A cover's file as a carrier would be saved, but with no message."""

    def resave(cover, format, keep_metadata=False):
        output = Output(keep_metadata=keep_metadata)
        return StegoImage(read_picture(cover), "test", output, check_lossy=lambda file: None).to_bytes(format)

    return resave


@pytest.fixture
def heif():
    return pytest.importorskip("pillow_heif")
