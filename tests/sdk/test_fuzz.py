"""Whatever the parsers are given, only `StegoError` escapes. A long run takes `--hypothesis-profile fuzz`."""

import io
import json
import shutil
from contextlib import suppress
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import stegokit
from stegokit import CoverCodec, StegoError
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import Frame
from stegokit.media.pictures import read_picture
from stegokit.registry import model_folder, model_names

EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.binary(max_size=8)), min_size=1, max_size=4)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 300) | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def edited(data, edits):
    for share, removed, added in edits:
        place = int(share * len(data))
        data = data[:place] + added + data[place + removed :]
    return data


@given(
    st.binary(max_size=200), st.booleans(), st.lists(st.floats(width=32), max_size=40), st.floats(0.2, 0.9)
)
def test_frames(key, data, compressed, noise, rate):
    """An authentic frame may still claim to be compressed when it is not."""
    payload = Payload(data, compressed)
    frame = Frame.fresh(key, "fuzz", payload)
    soft = 4 - 8 * frame.encode(payload, frame.coded_bits(rate)).astype(np.float32)
    soft[: len(noise)] = noise
    with suppress(StegoError):
        assert Frame.read(key, "fuzz", frame.header, 200).decode(soft) == data or compressed
    with pytest.raises(StegoError):
        Frame.read(key, "fuzz", data.ljust(16)[:16], 200)


@pytest.fixture(scope="module")
def text(key):
    return stegokit.load("text-vae").embed(b"fuzz", key).to_bytes()


@given(EDITS, st.text(st.characters()))
@pytest.mark.slow
def test_texts(key, text, edits, anything):
    with suppress(StegoError):
        assert stegokit.extract_text(edited(text, edits), key) == b"fuzz"
    with pytest.raises(StegoError):
        stegokit.extract_text(anything, key)


@given(st.sampled_from(["PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "PPM"]), EDITS)
@pytest.mark.filterwarnings("ignore")
def test_pictures(photo, format, edits):
    Image.fromarray(photo[:12, :16]).save(file := io.BytesIO(), format)
    with suppress(StegoError):
        assert read_picture(edited(file.getvalue(), edits)).colour.dtype == np.uint8


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if type(value) is list else ()
    )
    return [path, *(place for name, child in children for place in places(child, (*path, name)))]


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    return {name: shutil.copytree(model_folder(name), folder / name) for name in model_names()}


@given(st.sampled_from(model_names()), st.sampled_from(["settings", "graphs", "any"]), st.data(), JSON)
@pytest.mark.slow
def test_manifests(bundles, key, photo, name, part, data, value):
    manifest = json.loads((model_folder(name) / "manifest.json").read_bytes())
    choices = [path for path in places(manifest)[1:] if path[0] == part or (part == "any" and len(path) == 1)]
    *parents, last = data.draw(st.sampled_from(choices))
    reduce(getitem, parents, manifest)[last] = value
    (bundles[name] / "manifest.json").write_text(json.dumps(manifest))
    with suppress(StegoError):
        codec = stegokit.load(bundles[name], engine="cpu", threads=1)
        cover = photo[:256, :256] if codec.spec.is_robust else photo[:32, :32]
        stego = codec.embed(b"?", key, **({"cover": cover} if isinstance(codec, CoverCodec) else {}))
        assert codec.extract(stego, key) == b"?"
