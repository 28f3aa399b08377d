"""Exporting, caching and refusing plans, on stand-ins."""

import logging
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from stegokit import EngineError, InputError, load
from stegokit.export.tensorrt import export_tensorrt
from stegokit.runtime.bundle import Bundle, sha256_of
from stegokit.runtime.engines import open_engine
from stegokit.runtime.tensorrt import cache as plan_cache

from .shipped import BUNDLES, DISTINCT, assert_messages_cross
from .tensorrt_stand_in import Runtime
from .toy import answer, edit_json, pixels, write_toy


def precisions_built(trt):
    types = [
        {tensor.data_type for tensor in onnx.load_from_string(build.model).graph.initializer}
        for build in trt.builds
    ]
    trt.builds.clear()
    return ["fp16" if onnx.TensorProto.FLOAT16 in found else "fp32" for found in types]


def test_the_cache_is_keyed_by_all_that_a_plan_depends_on(toy, tmp_path, driver, install):
    trt = install()
    open_engine(toy, "tensorrt")
    assert precisions_built(trt) == ["fp32", "fp32"]
    open_engine(toy, "tensorrt")
    assert precisions_built(trt) == []
    open_engine(toy, "tensorrt", precision="fp16")
    assert precisions_built(trt) == ["fp16"]
    driver.gpu_name = b"Another"
    open_engine(toy, "tensorrt")
    assert len(precisions_built(trt)) == 2
    trt = install(version="10.16.2")
    open_engine(toy, "tensorrt")
    assert len(precisions_built(trt)) == 2


def test_models_that_differ_only_in_weights_share_no_plan(toy, tmp_path, trt):
    open_engine(toy, "tensorrt")
    x = pixels(1, 3, 8, 8)
    found = open_engine(write_toy(toy.folder, seed=5), "tensorrt").run("wide", {"x": x})["y"]
    np.testing.assert_allclose(found, answer(x, seed=5), atol=1e-4)


@pytest.mark.parametrize("pattern", ["*.plan", "*.json"])
def test_a_damaged_cache_is_rebuilt(toy, cache, trt, pattern):
    open_engine(toy, "tensorrt")
    for path in cache.rglob(pattern):
        path.write_bytes(path.read_bytes()[:50])
    for _ in range(2):
        open_engine(toy, "tensorrt")
    assert len(trt.builds) == 4


def test_a_cached_plan_that_does_not_load_is_replaced(toy, cache, trt, monkeypatch, caplog):
    open_engine(toy, "tensorrt")
    for path in cache.rglob("*.plan"):
        path.write_bytes(b"outdated")
        edit_json(
            path.with_suffix(".json"), lambda metadata, path=path: metadata.update(sha256=sha256_of(path))
        )
    load = Runtime.deserialize_cuda_engine
    monkeypatch.setattr(
        Runtime,
        "deserialize_cuda_engine",
        lambda self, plan: None if plan == b"outdated" else load(self, plan),
    )
    for _ in range(2):
        open_engine(toy, "tensorrt")
    assert len(trt.builds) == 4
    assert caplog.text.count("Dropping a cached plan") == 2


def test_a_wrong_known_answer_costs_no_second_build(tmp_path, trt):
    wrong = write_toy(tmp_path / "wrong", answer_error=1)
    for _ in range(2):
        with pytest.raises(EngineError, match="known answer"):
            open_engine(wrong, "tensorrt")
    assert len(trt.builds) == 1


def test_a_full_cache_loses_its_least_recently_used_plans(toy, tmp_path, cache, trt, monkeypatch):
    unused, newest = (write_toy(tmp_path / str(seed), seed=seed) for seed in (1, 2))
    for bundle in (toy, unused):
        open_engine(bundle, "tensorrt")
    for path in cache.rglob("*"):
        os.utime(path, (0, 0))
    monkeypatch.setattr(plan_cache, "_MAX_BYTES", 1)
    builds = []
    for bundle in (toy, newest, toy, newest, unused):
        trt.builds.clear()
        open_engine(bundle, "tensorrt")
        builds.append(len(trt.builds))
    assert builds == [0, 2, 0, 0, 2]


def test_a_cache_with_room_keeps_old_plans(toy, tmp_path, cache, trt):
    open_engine(toy, "tensorrt")
    for path in (old := list(cache.rglob("*.plan"))):
        os.utime(path, (0, 0))
    open_engine(write_toy(tmp_path / "other", seed=1), "tensorrt")
    assert [path.exists() for path in old] == [True, True]


@pytest.mark.parametrize("obstacle", [Path.touch, lambda path: path.symlink_to(path)], ids=["file", "loop"])
def test_a_cache_that_cannot_be_written_only_warns(toy, cache, trt, caplog, obstacle):
    obstacle(cache)
    assert open_engine(toy, "tensorrt").name == "tensorrt"
    assert "XDG_CACHE_HOME" in caplog.text


def test_timings_carry_over_unless_tensorrt_refuses_them(toy, tmp_path, cache, trt):
    export_tensorrt(toy, tmp_path / "first")
    (timings,) = cache.rglob("*.timings")
    timings.write_bytes(b"from another device")
    export_tensorrt(toy, tmp_path / "second")
    assert [build.timings for build in trt.builds] == [b"", b"+", b"", b"+"]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_an_export_loads_as_it_was_built(toy, tmp_path, trt, precision):
    export_tensorrt(toy, tmp_path / "out", precision=precision)
    assert precisions_built(trt) == ["fp32", precision]
    moved = Bundle.open(shutil.move(tmp_path / "out", tmp_path / "moved"))
    for asked in ("auto", precision):
        open_engine(moved, "tensorrt", precision=asked)
    assert precisions_built(trt) == []
    other = "fp16" if precision == "fp32" else "fp32"
    open_engine(moved, "tensorrt", precision=other)
    assert precisions_built(trt) == [other]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "precision"), DISTINCT)
def test_shipped_models_export_load_and_keep_to_their_profiles(tmp_path, trt, model, precision):
    export_tensorrt(BUNDLES[model], tmp_path / "out", precision=precision)
    trt.builds.clear()
    with load(tmp_path / "out", engine="tensorrt") as codec:
        assert_messages_cross(codec, load(model, engine="cpu", threads=1))
    assert not trt.builds


def test_an_export_for_another_gpu_is_refused(toy, tmp_path, driver, trt, caplog):
    exported = export_tensorrt(toy, tmp_path / "out")
    driver.gpu_name = b"Another"
    with pytest.raises(EngineError, match=r"for Stand-in \(compute capability 8.7.*for Another.*export"):
        open_engine(exported, "tensorrt")
    with caplog.at_level(logging.WARNING):
        assert open_engine(exported, "auto").name != "tensorrt"
    assert "Passing over the tensorrt engine" in caplog.text


def test_an_export_by_another_tensorrt_is_refused(toy, tmp_path, install):
    install()
    exported = export_tensorrt(toy, tmp_path / "out")
    install(version="10.16.2")
    with pytest.raises(EngineError, match=r"built by TensorRT 10\.3\.0.*here is TensorRT 10\.16\.2"):
        open_engine(exported, "tensorrt")


def test_an_export_of_older_weights_is_refused(toy, tmp_path, trt):
    exported = export_tensorrt(toy, tmp_path / "out")
    with pytest.raises(EngineError, match="stale"):
        open_engine(write_toy(exported.folder, seed=5), "tensorrt")


def test_a_truncated_export_is_refused(toy, tmp_path, trt):
    exported = export_tensorrt(toy, tmp_path / "out")
    plan = exported.folder / "tensorrt" / "wide.plan"
    plan.write_bytes(plan.read_bytes()[:-1])
    with pytest.raises(EngineError, match=r"wide\.plan.*truncated"):
        open_engine(exported, "tensorrt")


def test_a_failed_export_leaves_nothing(toy, tmp_path, trt):
    with pytest.raises(EngineError, match="known answer"):
        export_tensorrt(write_toy(tmp_path / "wrong", answer_error=1), tmp_path / "parent" / "out")
    trt.failing = {"build_serialized_network"}
    with pytest.raises(EngineError, match="failed to build graph 'wide' of toy"):
        export_tensorrt(toy, tmp_path / "parent" / "out")
    assert not list((tmp_path / "parent").iterdir())


def test_export_overwrites_only_when_told(toy, tmp_path, trt):
    export_tensorrt(toy, tmp_path / "out")
    with pytest.raises(InputError, match="exists"):
        export_tensorrt(toy, tmp_path / "out")
    newer = write_toy(tmp_path / "newer", seed=5)
    assert export_tensorrt(newer, tmp_path / "out", overwrite=True).manifest == newer.manifest != toy.manifest


def test_fp16_is_refused_where_no_graph_offers_it(tmp_path, trt):
    with pytest.raises(EngineError, match="does not offer fp16"):
        export_tensorrt(write_toy(tmp_path / "wide", fp16=False), tmp_path / "out", precision="fp16")
