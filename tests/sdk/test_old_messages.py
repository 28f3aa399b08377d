"""A message that a cover already holds must never be read in place of a new one, for any pair of models."""

from contextlib import suppress
from functools import cache

import numpy as np
import pytest

import stegokit
from stegokit import InputError, NoMessageError, registry
from stegokit.carriers.cover import CoverCodec
from stegokit.media.distortions import recompress
from stegokit.media.pictures import mirrored_to

OLD, NEW = b"old", b"new"
CODECS = {codec.name: codec for codec in registry.installed_codecs() if codec.spec.reads != "text"}
TAKE_A_COVER = [name for name in registry.model_names() if isinstance(CODECS.get(name), CoverCodec)]
EDITS = {  # each with its inverse
    "cropped": (lambda pixels: pixels[:, pixels.shape[1] // 20 :], None),
    "mirrored": (np.fliplr, np.fliplr),
    "turned": (np.rot90, lambda pixels: np.rot90(pixels, -1)),
    "cropped and turned": (lambda pixels: np.rot90(pixels[len(pixels) // 20 :]), None),
}
OLD_CARRIERS = [(name, None) for name in CODECS] + [
    (name, edit) for name, codec in CODECS.items() if codec.spec.is_robust for edit in EDITS
]

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seeded_nonces", "seeded_sender")]


@pytest.fixture(scope="module")
def old_carrier(key, photo):
    @cache
    def make(name):
        codec = CODECS[name]
        takes_cover = isinstance(codec, CoverCodec) or "cover" in codec._embed_keywords
        options = {"cover": mirrored_to(photo, (512, 448))} if takes_cover else {}
        if any(option.name == "size" for option in codec.spec.options) and not takes_cover:
            options["size"] = (256, 256)  # large enough to be any model's cover
        return codec.embed_with(OLD, key, options)

    return make


def found_in(carrier, key):
    with suppress(NoMessageError):
        return stegokit.extract(carrier, key, threads=1)
    return None


@pytest.mark.parametrize("new_model", TAKE_A_COVER)
@pytest.mark.parametrize(("old_model", "edit"), OLD_CARRIERS)
def test_an_old_message_is_erased_or_refused(key, old_carrier, old_model, edit, new_model):
    old, (apply, undo) = old_carrier(old_model), EDITS.get(edit, (None, None))
    cover = apply(old.pixels) if apply else old.to_bytes()
    assert found_in(cover, key) == OLD
    try:
        new = CODECS[new_model].embed(NEW, key, cover)
    except InputError as error:
        refusal = str(error)
    else:
        assert found_in(new.to_bytes(), key) == NEW
        for damaged in (new.pixels, recompress(new.pixels, "JPEG", 92), (undo or np.fliplr)(new.pixels)):
            assert found_in(damaged, key) in (NEW, None)
        return
    assert "already holds" in refusal


@pytest.mark.parametrize("new_model", TAKE_A_COVER)
def test_the_check_can_be_turned_off(key, old_carrier, new_model):
    cover = old_carrier("clpstnet-robust").to_bytes()
    with pytest.raises(InputError, match="already holds"):
        CODECS[new_model].embed(NEW, key, cover)
    assert CODECS[new_model].extract(CODECS[new_model].embed(NEW, key, cover, check_cover=False), key) == NEW
