"""The real GPU packages, on a machine that has no NVIDIA driver."""

import pytest

import stegokit
from stegokit import EngineError
from stegokit.runtime import onnx_runtime_gpu
from stegokit.runtime.engines import open_engine
from stegokit.runtime.onnx_runtime import onnxruntime
from stegokit.runtime.requirements import require_nvidia_driver

from .toy import pixels


@pytest.fixture(autouse=True)
def _no_driver():
    try:
        require_nvidia_driver()
    except EngineError:
        return
    pytest.skip("this machine has an NVIDIA driver")


@pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers(), reason="needs onnxruntime-gpu"
)
def test_onnxruntime_gpu_raises_and_never_falls_back(monkeypatch, capsys):
    with pytest.raises(EngineError, match="No NVIDIA driver"):
        stegokit.load("clpstnet", engine="cuda")
    # Past the check for a driver, ONNX Runtime itself hands back a CPU session.
    monkeypatch.setattr(onnx_runtime_gpu, "require_nvidia_driver", lambda: None)
    with pytest.raises(EngineError, match=r"The cuda engine .*visible GPU"):
        stegokit.load("clpstnet", engine="cuda")
    assert capsys.readouterr().out == ""


def test_cuda_bindings_accept_the_arguments_of_every_call(toy, driver, trt, real_driver):
    """The bindings convert arguments first, and only then find that there is no driver."""
    engine = open_engine(toy, "tensorrt")
    for _ in range(2):
        engine.run("wide", {"x": pixels(1, 3, 8, 8)})
    engine.close()
    assert driver.count("cuGraphLaunch")
    for name, arguments in dict(driver.calls).items():
        real = [
            getattr(getattr(real_driver, type(each).__name__), each.name) if hasattr(each, "name") else each
            for each in arguments
        ]
        with pytest.raises(RuntimeError, match=r"driver|libcuda"):
            getattr(real_driver, name)(*real)
    with pytest.raises(TypeError):
        real_driver.cuMemAlloc("many")


@pytest.fixture(scope="module")
def real_driver():
    return pytest.importorskip("cuda.bindings.driver")
