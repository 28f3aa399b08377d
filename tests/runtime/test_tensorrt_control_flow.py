"""The engine's buffers, streams, CUDA graphs and failures, on stand-ins. None of this runs TensorRT."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stegokit import EngineError
from stegokit.runtime.engines import open_engine

from .toy import answer, pixels, write_toy

RELEASES = {
    "10.3": {},
    "11": {"version": "11.4.0.106", "strongly_typed": 0},
    "rtx": {"name": "tensorrt_rtx", "version": "1.7.1", "strongly_typed": 0},
}


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Each `gc.collect()` would otherwise walk all that earlier tests imported."""
    gc.freeze()
    yield
    gc.unfreeze()


def check(engine, *shape, seed=1):
    x = pixels(*shape, seed=seed)
    found = engine.run("wide", {"x": x})["y"]
    np.testing.assert_allclose(found, answer(x), atol=1e-4)
    return found


def assert_all_freed(driver, trt):
    gc.collect()
    assert (driver.held, driver.retained, trt.contexts, driver.has_context) == ({}, 0, 0, False)


@pytest.mark.parametrize("release", RELEASES)
def test_runs_and_frees_everything(toy, driver, install, release):
    trt = install(**RELEASES[release])
    engine = open_engine(toy, "tensorrt")
    for seed, side in enumerate([8, 16, 16, 16, 32, 32, 4, 16, 16]):
        check(engine, 1, 3, side, side, seed=seed)
    assert driver.count("cuStreamBeginCapture") == (0 if release == "rtx" else 3)
    engine.close()
    engine.close()
    assert_all_freed(driver, trt)


def test_a_forgotten_engine_is_freed(toy, driver, trt):
    check(open_engine(toy, "tensorrt"), 1, 3, 8, 8)
    assert_all_freed(driver, trt)


def test_repeated_shapes_replay_one_graph_in_the_same_buffers(toy, driver, trt):
    engine = open_engine(toy, "tensorrt")
    first = check(engine, 1, 3, 16, 16)
    kept = first.copy()
    driver.calls.clear()
    for seed in range(2, 7):
        check(engine, 1, 3, 16, 16, seed=seed)
    check(engine, 1, 3, 8, 8)
    counts = [
        driver.count(name) for name in ("cuGraphInstantiate", "cuGraphLaunch", "cuMemAlloc", "cuMemAllocHost")
    ]
    assert counts == [1, 5, 0, 0]
    np.testing.assert_array_equal(first, kept)


def test_a_graph_that_cannot_be_captured_still_runs(toy, driver, trt):
    engine = open_engine(toy, "tensorrt")
    trt.failing = {"capture"}
    for seed in range(4):
        check(engine, 1, 3, 16, 16, seed=seed)
    assert (driver.count("cuStreamBeginCapture"), driver.count("cuGraphLaunch")) == (1, 0)


def test_strided_input(toy, trt):
    x = pixels(1, 8, 12, 3).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(open_engine(toy, "tensorrt").run("wide", {"x": x})["y"], answer(x), atol=1e-4)


def test_shapes_outside_the_profile_get_a_plan_of_their_own(toy, driver, trt):
    engine = open_engine(toy, "tensorrt")
    trt.builds.clear()
    for shape, builds in [((1, 3, 64, 48), 1), ((1, 3, 40, 40), 1), ((1, 3, 16, 16), 1), ((5, 3, 2, 2), 2)]:
        check(engine, *shape)
        assert len(trt.builds) == builds
    check(engine, 1, 3, 50, 8)
    assert (len(trt.builds), trt.contexts) == (2, 3)
    engine.close()
    assert_all_freed(driver, trt)


@pytest.mark.slow
def test_threads(toy, trt):
    engine = open_engine(toy, "tensorrt")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda seed: check(engine, 1, 3, 8 + seed // 7 % 3, 40, seed=seed), range(300)))


@pytest.mark.parametrize(
    "call", ["set_input_shape", "get_tensor_shape", "set_tensor_address", "execute_async_v3"]
)
def test_a_failed_call_gives_its_reason_and_never_stale_output(toy, trt, call):
    engine = open_engine(toy, "tensorrt")
    for _ in range(2):
        check(engine, 1, 3, 8, 8)
    trt.failing = {call}
    with pytest.raises(EngineError, match=f"the reason that {call} logged"):
        check(engine, 1, 3, 16, 16)
    trt.failing = set()
    check(engine, 1, 3, 8, 8, seed=2)


@pytest.mark.parametrize(
    "call", ["cuMemAlloc", "cuMemAllocHost", "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuGraphLaunch"]
)
def test_a_failed_cuda_call_raises_and_the_engine_recovers(toy, driver, trt, call):
    engine = open_engine(toy, "tensorrt")
    driver.failing = {call}
    with pytest.raises(EngineError, match=f"{call} failed with CUDA_ERROR_OUT_OF_MEMORY"):
        [check(engine, 2, 3, 32, 32) for _ in range(2)]
    driver.failing = set()
    check(engine, 2, 3, 32, 32, seed=2)
    engine.close()
    assert_all_freed(driver, trt)


@pytest.mark.parametrize(
    "call",
    [
        "cuInit",
        "cuStreamCreate",
        "cuMemAlloc",
        "build_serialized_network",
        "deserialize_cuda_engine",
        "create_execution_context",
    ],
)
def test_a_failed_start_names_the_cause_and_leaks_nothing(toy, driver, trt, call):
    driver.failing = trt.failing = {call}
    with pytest.raises(EngineError, match=call):
        open_engine(toy, "tensorrt")
    assert_all_freed(driver, trt)


@pytest.mark.parametrize("error", [0.5, np.nan])
def test_wrong_known_answers_are_refused(tmp_path, driver, trt, error):
    with pytest.raises(EngineError, match="fails the known answer"):
        open_engine(write_toy(tmp_path / "wrong", answer_error=error), "tensorrt")
    assert_all_freed(driver, trt)


@pytest.mark.parametrize(
    "inputs",
    [
        {},
        {"z": pixels(1, 3, 8, 8)},
        {"x": pixels(3, 8, 8)},
        {"x": pixels(1, 4, 8, 8)},
        {"x": np.zeros((1, 3, 8, 8))},
    ],
)
def test_wrong_inputs_are_refused_without_a_build(toy, trt, inputs):
    engine = open_engine(toy, "tensorrt")
    with pytest.raises(EngineError, match="'wide'"):
        engine.run("wide", inputs)
    assert len(trt.builds) == 2


def test_an_old_tensorrt_is_refused(install):
    with pytest.raises(EngineError, match=r"8\.6\.2 is too old"):
        install(version="8.6.2")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_forked_child_is_refused_and_never_calls_the_driver(toy, driver, trt):
    engine = open_engine(toy, "tensorrt")
    if not (child := os.fork()):
        status = 1
        try:
            driver.calls.clear()
            for use in (lambda: check(engine, 1, 3, 8, 8), lambda: open_engine(toy, "tensorrt")):
                with pytest.raises(EngineError, match=r"forked.*spawn"):
                    use()
            engine.close()
            check(open_engine(toy, "cpu"), 1, 3, 8, 8)
            status = len(driver.calls)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    check(engine, 1, 3, 8, 8)
