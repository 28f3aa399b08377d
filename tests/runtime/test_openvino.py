"""Messages between ONNX Runtime and an engine that shares none of its kernels."""

from importlib.util import find_spec

import pytest

import stegokit
from stegokit.bench.engines import OpenVinoEngine, RoundedFp16Engine

from .shipped import OFFERED, assert_messages_cross

# Not importorskip: only the engine's own import keeps OpenVINO's telemetry off.
pytestmark = pytest.mark.skipif(find_spec("openvino") is None, reason="needs the crosscheck extra")


@pytest.mark.slow
@pytest.mark.parametrize(("model", "precision"), OFFERED)
def test_messages_cross(model, precision):
    ours = stegokit.load(model, engine="cpu" if precision == "fp32" else RoundedFp16Engine, threads=1)
    assert_messages_cross(ours, stegokit.load(model, engine=OpenVinoEngine), count=2)
