"""`make bench` times these. The ordinary test run calls each once, on a smaller picture."""

import pytest

import stegokit
from stegokit import CoverCodec
from stegokit.bench.speed.suite import Case
from stegokit.registry import model_names

pytestmark = pytest.mark.slow


@pytest.fixture(
    scope="module",
    params=[(model, load) for model in model_names() for load in ("short", "full")],
    ids="-".join,
)
def loaded(request):
    model, load = request.param
    codec = stegokit.load(model, engine="cpu", threads=1)
    side = (
        512 if request.config.getoption("benchmark_enable") else 256 if isinstance(codec, CoverCodec) else 64
    )
    return Case((side, side), None if load == "full" else 32).workload(codec, {})


@pytest.fixture
def work(loaded, benchmark):
    yield loaded
    if benchmark.stats:
        benchmark.extra_info["bits_per_second"] = 8 * len(loaded.message) / benchmark.stats["mean"]


def test_embed(benchmark, work):
    assert work.codec.extract(benchmark(work.embed).to_bytes(), work.key) == work.message


def test_extract(benchmark, work):
    assert benchmark(work.extract) == work.message
