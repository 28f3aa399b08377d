import numpy as np
import pytest

from stegokit import ModelError, load
from stegokit.runtime.bundle import Bundle, sha256_of
from stegokit.runtime.engines import open_engine
from stegokit.runtime.known_answers import known_answer
from stegokit.runtime.onnx_graphs import load_graph

from .toy import edit_json, graph_bytes, pixels, write_toy


@pytest.mark.parametrize("name", ["wide.onnx", "weights.bin", "known-answers.npz"])
def test_a_truncated_file_is_named(toy, name):
    (toy.folder / name).write_bytes(toy.read(name)[:-3])
    with pytest.raises(ModelError, match=f"{name} does not match its hash"):
        Bundle.open(toy.folder)


def test_a_loop_of_links_is_not_a_bundle(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(ModelError, match="not a model bundle"):
        load(tmp_path / "loop")


def test_a_missing_file_is_named(toy):
    (toy.folder / "weights.bin").unlink()
    with pytest.raises(ModelError, match=r"Cannot read .*weights\.bin"):
        Bundle.open(toy.folder)


@pytest.mark.parametrize(
    "name", ["../outside", "/outside", "..\\outside", "C:outside", "inner/../../outside", ".."]
)
def test_a_path_that_leaves_the_folder_is_refused(toy, name):
    edit_json(toy.folder / "manifest.json", lambda fields: fields["sha256"].update({name: "0" * 64}))
    with pytest.raises(ModelError, match="leaves its folder"):
        Bundle.open(toy.folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda fields: fields.update(format=2, novelty=1), "format 2, newer than 1: upgrade"),
        (lambda fields: fields["sha256"].pop("wide.onnx"), "no hash for 'wide.onnx'"),
        (lambda fields: fields["graphs"]["wide"]["inputs"]["x"].update(opt=[9, 3, 8, 8]), "from min to opt"),
        (lambda fields: fields["graphs"]["wide"]["inputs"]["x"].update(opt=[1]), "not a valid manifest"),
    ],
)
def test_a_bad_manifest_names_the_cause(toy, change, cause):
    edit_json(toy.folder / "manifest.json", change)
    with pytest.raises(ModelError, match=cause):
        Bundle.open(toy.folder)


def test_a_graph_truncated_before_hashing_is_named(tmp_path):
    bundle = write_toy(tmp_path / "cut", graph=graph_bytes()[:90])
    with pytest.raises(ModelError, match=r"Cannot load .*wide\.onnx"):
        open_engine(bundle, "cpu").run("wide", {"x": pixels(1, 3, 8, 8)})
    with pytest.raises(ModelError, match=r"wide\.onnx is truncated"):
        load_graph(bundle, "wide", "fp32")


def test_weights_outside_the_bundle_are_not_read(tmp_path, toy):
    bundle = write_toy(tmp_path / "other", graph=graph_bytes(location="../toy/weights.bin"))
    with pytest.raises(ModelError, match="Cannot load"):
        open_engine(bundle, "cpu").run("wide", {"x": pixels(1, 3, 8, 8)})
    with pytest.raises(ModelError, match="no hash for"):
        load_graph(bundle, "wide", "fp32")


def test_known_answers_are_never_unpickled(toy):
    path = toy.folder / "known-answers.npz"
    np.savez(path, **{"wide/inputs/x": np.array([{}]), "wide/outputs/y": np.array([{}])})
    edit_json(
        toy.folder / "manifest.json", lambda fields: fields["sha256"].update({path.name: sha256_of(path)})
    )
    with pytest.raises(ModelError, match="no usable answer"):
        known_answer(Bundle.open(toy.folder), "wide")
