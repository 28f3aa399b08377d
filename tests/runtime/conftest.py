import sys

import pytest

from stegokit.bench import workload
from stegokit.runtime.tensorrt import cuda, library

from .cuda_stand_in import Driver
from .tensorrt_stand_in import make_tensorrt
from .toy import write_toy


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def _short_texts(monkeypatch):
    """Every word is a call to the engine, and software Vulkan is slow."""
    monkeypatch.setattr(workload, "TEXT_BYTES", 8)


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "toy")


@pytest.fixture
def driver(monkeypatch):
    stand_in = Driver()
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", stand_in)
    monkeypatch.setattr(cuda, "require_nvidia_driver", lambda: None)
    monkeypatch.setattr(cuda, "require_module", lambda name, extra: None)
    return stand_in


@pytest.fixture
def install(driver, monkeypatch):
    """Puts a stand-in for some release of TensorRT in the place of the real one."""

    def install(**release):
        api = make_tensorrt(driver, **release)
        loaded = library.Library(api)
        monkeypatch.setattr(library, "_load_once", lambda: loaded)
        return api

    return install


@pytest.fixture
def trt(install):
    return install()
