"""The top-level functions: one rule for the model, and every kind of source treated alike."""

import io
import os
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import stegokit
from stegokit import CapacityError, InputError, Key, ModelError, NoMessageError
from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine


def saved(pixels, format, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def cover(photo):
    return photo[:256, :256]


@pytest.fixture(scope="module", params=["png", "txt"])
def stego(request, key, cover):
    return stegokit.embed(b"note", key, cover=cover if request.param == "png" else None, format=request.param)


@pytest.mark.parametrize(
    ("stored_as", "options", "model", "format", "opens_as"),
    [
        ("PNG", {}, "clpstnet", "png", "PNG"),
        ("BMP", {}, "clpstnet", "png", "PNG"),
        ("JPEG", {"format": "PNG"}, "clpstnet", "png", "PNG"),
        ("PNG", {"format": ".tif"}, "clpstnet", "tiff", "TIFF"),
        ("PNG", {"format": "webp-lossless"}, "clpstnet", "webp-lossless", "WEBP"),
        ("PNG", {"format": "webp"}, "clpstnet-robust", "webp", "WEBP"),
        ("PNG", {"robust": True}, "clpstnet-robust", "png", "PNG"),
        ("JPEG", {"robust": True}, "clpstnet-robust", "jpeg", "JPEG"),
    ],
)
@pytest.mark.slow
def test_the_format_chooses_the_model(key, cover, stored_as, options, model, format, opens_as):
    file = saved(cover, stored_as)
    stego = stegokit.embed(b"note", key, cover=file, **options)
    assert (stego.model, stego.format) == (model, format)
    assert Image.open(io.BytesIO(stego.to_bytes())).format == opens_as
    assert stegokit.find(stego.to_bytes(), key) == stegokit.Found(b"note", key, model)
    assert stegokit.capacity(cover=file, **options) == stegokit.load(model).capacity(file, format=format)


def test_a_lossy_cover_with_transparency_keeps_it(key, cover):
    file = saved(np.dstack([cover, cover[..., 0]]), "WEBP", quality=90)
    assert stegokit.embed(b"note", key, cover=file).format == "png"


@pytest.mark.slow
def test_every_kind_of_source_reads_alike(stego, key, tmp_path):
    stego.save(path := tmp_path / f"carrier.{stego.format}")
    stego.save(written := io.BytesIO())
    data = path.read_bytes()
    assert written.getvalue() == data
    with path.open("rb") as file:
        sources = [stego, path, data, bytearray(data), memoryview(data), written, file]
        readers = [stegokit.extract, stegokit.load(stego.model).extract]
        for read in readers + [stegokit.extract_text] * (stego.format == "txt"):
            assert [read(source, key) for source in sources] == [b"note"] * len(sources)
    assert stegokit.extract(str(path), key) == b"note"


@pytest.mark.slow
def test_a_model_of_the_other_kind_refuses_every_kind_of_source_alike(stego, key, tmp_path):
    stego.save(path := tmp_path / f"carrier.{stego.format}")
    read = stegokit.load("clpstnet").extract if stego.format == "txt" else stegokit.extract_text
    for source in (stego, path, stego.to_bytes(), io.BytesIO(stego.to_bytes())):
        with pytest.raises(InputError):
            read(source, key)


def test_a_text_in_the_place_of_a_name_and_a_name_in_the_place_of_a_class_are_explained(key):
    with pytest.raises(InputError, match="extract_text"):
        stegokit.extract(stegokit.embed(b"", key, format="txt").text, key)
    with pytest.raises(InputError, match="codec class"):
        stegokit.register("my-model")


def test_a_pipe_and_files_in_text_mode_are_read(stego, key):
    out, into = os.pipe()
    small = stego if stego.format == "txt" else stegokit.embed(b"note", key, stego.pixels[:32, :32].copy())
    with os.fdopen(into, "wb") as pipe:
        small.save(pipe)
    with os.fdopen(out, "r" if stego.format == "txt" else "rb") as pipe:
        assert stegokit.extract(pipe, key) == b"note"


def test_an_open_file_takes_the_format_of_its_name(key, cover, tmp_path):
    with (tmp_path / "out.tif").open("wb") as file:
        stegokit.embed(b"note", key, cover).save(file)
    assert Image.open(tmp_path / "out.tif").format == "TIFF"


def test_files_in_the_wrong_mode_or_closed_are_named(key, cover, tmp_path):
    stego = stegokit.embed(b"note", key, cover)
    stego.save(path := tmp_path / "out.png")
    with path.open(encoding="utf-8") as file, pytest.raises(InputError, match="binary mode"):
        stegokit.extract(file, key)
    with pytest.raises(InputError, match="closed"):
        stegokit.extract(file, key)
    with pytest.raises(InputError, match="binary mode"):
        stego.save(io.StringIO())


@pytest.mark.slow
def test_several_keys_are_tried_and_the_match_is_named(stego, key, other_key):
    assert stegokit.find(stego, (other_key, key)) == stegokit.Found(b"note", key, stego.model)
    assert stegokit.extract(stego, iter([key, other_key])) == b"note"
    assert "note" not in repr(stegokit.find(stego, key))
    with pytest.raises(NoMessageError):
        stegokit.extract(stego, [other_key])


@pytest.mark.parametrize(
    ("keys", "options", "error"),
    [
        ("my.key", {}, InputError),
        (bytes(32), {}, InputError),
        ([], {}, InputError),
        (["my.key"], {}, InputError),
        (None, {}, InputError),
        (Key(bytes(32)), {"threads": 0}, InputError),
        (Key(bytes(32)), {"engine": "abacus"}, stegokit.EngineError),
    ],
)
def test_arguments_are_checked_for_pictures_and_text_alike(stego, keys, options, error):
    with pytest.raises(error):
        stegokit.extract(stego.to_bytes(), keys, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"quality": 80}, "quality is for JPEG"),
        ({"format": "jpeg", "quality": 0}, "from 1 to 100"),
        ({"format": "gif"}, "Cannot save as gif"),
        ({"format": 3}, "A format is a name"),
        ({"format": "txt"}, "No model"),
        ({"cover": None}, "Give --cover"),
        ({"cover": 3}, "not int"),
    ],
)
def test_a_choice_that_cannot_be_met_is_named(key, cover, options, cause):
    with pytest.raises(InputError, match=cause):
        stegokit.embed(b"note", key, **{"cover": cover} | options)


def test_quality_sets_a_lossy_files_size(key, cover):
    low, high = (stegokit.embed(b"note", key, cover, format="jpeg", robust=True, quality=q) for q in (70, 95))
    assert len(low.to_bytes()) < 0.6 * len(high.to_bytes())
    assert stegokit.extract(low.to_bytes(), key) == b"note"


def test_without_compression_a_message_takes_its_own_length(key, cover):
    message = bytes(stegokit.capacity(cover[:64, :64]) + 1)
    assert stegokit.embed(message, key, cover[:64, :64]).diagnostics.fill < 0.1
    with pytest.raises(CapacityError):
        stegokit.embed(message, key, cover[:64, :64], compress=False)


def test_a_message_that_does_not_fit_names_a_format_that_holds_it(key, cover, rng):
    with pytest.raises(CapacityError, match=r"save as PNG without --robust \([\d,]+ bytes\)") as refusal:
        stegokit.embed(rng.bytes(30_000), key, cover, robust=True)
    assert refusal.value.capacity == stegokit.capacity(cover, robust=True)


@pytest.mark.parametrize(
    ("format", "encoding"),
    [
        *((format, encoding) for format in ("PNG", "JPEG") for encoding in ("utf-16", "utf-8", "ascii")),
        *((format, encoding) for format in ("WEBP", "TIFF") for encoding in ("utf-16", "utf-8-sig")),
    ],
)
def test_a_picture_that_a_shell_re_encoded_says_so(key, cover, format, encoding):
    with pytest.raises(InputError, match="PowerShell"):
        stegokit.extract(saved(cover, format).decode("cp437").encode(encoding, "replace"), key)


def test_load_checks_the_kind_of_a_bundle():
    bundle = Path(__file__).parents[1] / "frozen/bundles/own-glow"
    assert type(stegokit.load(bundle, stegokit.GlowCodec)) is stegokit.GlowCodec
    with pytest.raises(ModelError, match="is a GlowCodec, not a CoverCodec"):
        stegokit.load(bundle, stegokit.CoverCodec)


@pytest.mark.slow
def test_load_takes_an_engine_or_a_function_that_makes_one(key):
    graphs = []

    class Counting(OnnxRuntimeEngine):
        def run(self, graph, inputs):
            graphs.append(graph)
            return super().run(graph, inputs)

    first = stegokit.load("glow-terrain", engine=Counting)
    stego = first.embed(b"note", key)
    assert "inverse" in graphs
    graphs.clear()
    assert stegokit.load("glow-terrain", engine=Counting(first.bundle)).extract(stego, key) == b"note"
    assert set(graphs) == {"forward"}


def test_the_version_is_the_packages():
    assert stegokit.__version__ == version("stegokit")
