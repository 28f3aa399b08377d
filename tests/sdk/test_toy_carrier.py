"""A new carrier is one class and one registration."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import stegokit
from stegokit import Diagnostics, StegoImage, registry
from stegokit.bench.sample import SAMPLE_PHOTO
from stegokit.bench.soak import soak
from stegokit.carriers.spec import CarrierSpec
from stegokit.cli import main
from stegokit.crypto.frames import TAG_BYTES, Frame
from stegokit.media.source import Source
from stegokit.runtime.manifest import MANIFEST_FILE, Manifest

HEADER_BYTES = 16


class ToyCodec(stegokit.CoverCodec):
    """Writes an encrypted frame into the lowest bits of the first samples."""

    spec = CarrierSpec(family="toy", reads="pixels", formats=("bmp",), survives=("resaving",), search_cost=0)

    def _capacity(self, cover, output):
        return cover.picture.colour.size // 8 - HEADER_BYTES - TAG_BYTES

    def _embed(self, request):
        picture, payload = (
            request.cover.picture,
            request.payload(self._capacity(request.cover, request.output)),
        )
        frame, pixels = Frame.fresh(request.key, "toy", payload), picture.colour.copy()
        bits = np.unpackbits(np.frombuffer(frame.header + frame.seal(payload), np.uint8))
        pixels.ravel()[: len(bits)] = pixels.ravel()[: len(bits)] & 254 | bits
        return StegoImage(
            picture.with_colour(pixels), self.name, request.output, Diagnostics(used_networks=False)
        )

    def _read(self, source, key):
        data = np.packbits(source.picture.colour & 1).tobytes()
        frame = Frame.read(key, "toy", data[:HEADER_BYTES], len(data))
        return frame.unseal(data[HEADER_BYTES:][: frame.body_bytes])


class JpegFile(stegokit.Stego):
    def __init__(self, model, data):
        super().__init__(model, "jpeg")
        self.data = data

    def as_source(self):
        return Source(self.data)

    def to_bytes(self, format=None):
        return self.data


class JpegToyCodec(stegokit.CoverCodec):
    """Appends the message to a JPEG file, so it fails unless both sides are given the file's bytes."""

    spec = CarrierSpec(family="jpeg-toy", reads="jpeg", formats=("jpeg",), survives=(), search_cost=0)

    def _capacity(self, cover, output):
        return 100 if cover.is_jpeg else 0

    def _embed(self, request):
        return JpegFile(self.name, request.cover.data + request.key.derive("toy") + request.message)

    def _read(self, source, key):
        _, mark, message = source.data.partition(key.derive("toy"))
        if not mark:
            raise stegokit.NoMessageError
        return message


def register(codec):
    name, empty = codec.spec.family, {field: {} for field in ("graphs", "sha256", "settings", "training")}
    Path(name).mkdir()
    manifest = Manifest(name=name, version=1, family=name, description="A toy.", **empty)
    Path(name, MANIFEST_FILE).write_text(manifest.model_dump_json())
    stegokit.register(codec, name)


@pytest.fixture(autouse=True)
def _registered(tmp_path, monkeypatch, key):
    for table in ("_codecs", "_folders"):  # copies, so that the registration is undone
        monkeypatch.setattr(registry, table, dict(getattr(registry, table)))
    monkeypatch.chdir(tmp_path)
    key.save("my.key")
    register(ToyCodec)


@pytest.fixture
def report(capsys):
    def report(line):
        assert main([*line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return report


def test_the_api_chooses_it_and_finds_it(key, photo):
    stego = stegokit.embed(b"hello", key, photo, format="bmp")
    assert stego.model == stegokit.find(stego.to_bytes(), key).model == "toy"
    assert stegokit.extract(stego.to_bytes(), key) == b"hello"
    assert stegokit.embed(b"hello", key, photo, format="png").model == "clpstnet"


def test_the_commands_embed_and_extract_with_it(capsys):
    Path("secret").write_bytes(b"hello")
    assert main(["embed", "-k", "my.key", "-c", str(SAMPLE_PHOTO), "-i", "secret", "-o", "out.bmp"]) == 0
    assert "with toy" in capsys.readouterr().err
    assert main(["extract", "-k", "my.key", "out.bmp", "-o", "found"]) == 0
    assert Path("found").read_bytes() == b"hello"


def test_models_lists_it(report):
    assert {"name": "toy", "version": 1, "description": "A toy."} in report("models")


def test_bench_times_it(report):
    rows = report("bench -m toy --size 64x64 --calls 1 --engine cpu --no-baselines")
    found = [(row["operation"], row["message_bytes"], row["used_networks"]) for row in rows]
    assert found == [("embed", 1504, False), ("extract", 1504, None)]


def test_doctor_checks_it(report):
    (crossing,) = report("doctor --model toy --engine cpu")["crossings"]
    assert (crossing["model"], crossing["exact"]) == ("toy", True)


def test_a_carrier_that_reads_jpeg_is_given_files(report, monkeypatch):
    monkeypatch.setattr(registry, "_folders", {})
    register(JpegToyCodec)
    (crossing,) = report("doctor --engine cpu")["crossings"]
    assert (crossing["message_bytes"], crossing["exact"]) == (100, True)
    assert report("bench --size 64x64 --calls 1 --engine cpu --no-baselines")[1]["message_bytes"] == 100
    assert report("demo --engine cpu")[0]["file"] == "jpeg-toy.jpg"
    assert soak(trips=4, threads=2, rounds=1).wrong == 0


@pytest.mark.slow
def test_a_study_of_its_own_is_one_class(report, photo_folder):
    from stegokit.bench.report import page, study
    from stegokit.bench.report.studies.cover import CoverStudy

    register(JpegToyCodec)

    class JpegToyStudy(CoverStudy, serves=JpegToyCodec):
        @study.measurement("quality")
        def growth(self):
            cover = self.covers[0]
            rows = [{"bytes": len(self.send({"cover": cover}).file) - len(cover.data)}]
            yield page.Section("growth", "Growth", "Of the file.", rows, "It grows.")

    found = report(f"evaluate jpeg-toy --data {photo_folder} --only growth")
    assert (found["growth"], found["summary"]["Growth"]) == ([{"bytes": 132}], "It grows.")


@pytest.mark.slow
def test_evaluate_measures_it(report, photo):
    Path("photos").mkdir()
    Image.fromarray(photo[:128, :128]).save("photos/one.png")
    rows = report("evaluate toy --data photos --side 64 --only payloads")["quality"]
    full = max((row for row in rows if row["method"] == "toy"), key=lambda row: row["bpp"])
    assert (full["exact"], full["psnr_db"]) == (1, pytest.approx(51.1, abs=0.1))
