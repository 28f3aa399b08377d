import logging
import os
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest

from stegokit import EngineError, ModelError
from stegokit.bench.sample import SAMPLE_PHOTO
from stegokit.cli import main
from stegokit.runtime import requirements
from stegokit.runtime.engines import open_engine
from stegokit.runtime.onnx_runtime import onnxruntime

from .toy import answer, pixels


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_cpu(toy):
    engine, x = open_engine(toy, "cpu"), pixels(1, 3, 50, 7)
    np.testing.assert_allclose(engine.run("wide", {"x": x})["y"], answer(x), atol=1e-4)
    with pytest.raises(EngineError, match="failed to run graph 'wide'"):
        engine.run("wide", {"x": x[0]})
    with pytest.raises(ModelError, match="no graph 'other'"):
        engine.run("other", {"x": x})


@pytest.mark.parametrize("name", ["cpu", "tensorrt"])
def test_a_closed_engine_stays_closed(toy, trt, name):
    engine, inputs = open_engine(toy, name), {"x": pixels(1, 3, 8, 8)}
    engine.run("wide", inputs)
    for _ in range(2):
        engine.close()
        with pytest.raises(EngineError, match=f"{name} engine is closed"):
            engine.run("wide", inputs)


@pytest.mark.parametrize(
    ("name", "precision", "cause"),
    [
        ("tpu", "fp32", "choose from auto, cpu"),
        ("cpu", "fp16", "fp32 only"),
        ("auto", "int8", "no precision 'int8'"),
    ],
)
def test_an_impossible_request_is_refused(toy, name, precision, cause):
    with pytest.raises(EngineError, match=cause):
        open_engine(toy, name, precision=precision)


def test_auto_prefers_tensorrt_and_says_so(toy, trt, caplog):
    with caplog.at_level(logging.INFO):
        assert open_engine(toy, "auto").name == "tensorrt"
    assert "Using the tensorrt engine" in caplog.text


@pytest.mark.slow
def test_the_command_says_what_auto_chose(trt, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["keygen", "-o", "key"])
    command = ["embed", "-k", "key", "-m", "clpstnet", "-i", os.devnull, "-o", "out.png"]
    assert main([*command, "-c", str(SAMPLE_PHOTO)]) == 0
    assert "Using the tensorrt engine" in capsys.readouterr().err


def test_with_no_gpu_named_engines_raise_and_auto_is_quiet(toy, monkeypatch, caplog):
    def no_library(name):
        raise OSError(name)

    monkeypatch.setattr(requirements.ctypes, "CDLL", no_library)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.setitem(sys.modules, "onnxruntime_ep_webgpu", None)
    for name, remedy in {
        "tensorrt": "NVIDIA driver",
        "cuda": "onnxruntime-gpu",
        "webgpu": r"\[webgpu\]",
    }.items():
        with pytest.raises(EngineError, match=remedy):
            open_engine(toy, name)
    assert open_engine(toy, "auto").name == "cpu"
    assert all(record.levelno < logging.WARNING for record in caplog.records)


@pytest.mark.slow
def test_auto_on_the_cpu_imports_nothing_heavy(toy):
    result = run_python(
        "import sys; from stegokit.runtime.bundle import Bundle;"
        "from stegokit.runtime.engines import open_engine;"
        f"print(open_engine(Bundle.open({str(toy.folder)!r})).name, *sys.modules)"
    )
    engine, *modules = result.stdout.split()
    if engine != "cpu":
        pytest.skip("this machine has a GPU")
    assert not {"torch", "onnx", "tensorrt", "tensorrt_rtx"} & set(modules)


def test_a_folder_is_not_taken_for_a_package(tmp_path, monkeypatch):
    (tmp_path / "mere_folder").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert not requirements.is_installed("mere_folder")
    assert not requirements.is_installed("no_such_parent.child")
    assert requirements.is_installed("numpy")


def test_the_package_clash_is_recognised(monkeypatch):
    installed = {"onnxruntime": "1.0"}

    def version(name):
        if name not in installed:
            raise metadata.PackageNotFoundError(name)
        return installed[name]

    monkeypatch.setattr(metadata, "version", version)
    assert requirements.package_clash() is None
    installed["onnxruntime-gpu"] = "2.0"
    assert "onnxruntime 1.0 and onnxruntime-gpu 2.0 are both installed" in requirements.package_clash()


@pytest.mark.slow
def test_a_broken_onnxruntime_names_the_remedy():
    result = run_python(
        "import sys, types; sys.modules['onnxruntime'] = types.ModuleType('onnxruntime');"
        "import stegokit; stegokit.load('clpstnet', engine='cpu')"
    )
    assert "EngineError: ONNX Runtime is missing or broken" in result.stderr
