"""`make bench` times these. The ordinary test run calls each once, on a smaller picture."""

import pytest

import stegokit
from stegokit import CoverCodec
from stegokit.bench.sample import sample_cover
from stegokit.bench.speed import Workload
from stegokit.registry import model_names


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
    return codec, Workload(codec, sample_cover((side, side)), None if load == "full" else 32)


@pytest.fixture
def work(loaded, benchmark):
    _, work = loaded
    yield work
    if benchmark.stats:
        benchmark.extra_info["bits_per_second"] = 8 * len(work.message) / benchmark.stats["mean"]


def test_embed(benchmark, loaded, work):
    (codec, _), stego = loaded, benchmark(work.embed)
    assert codec.extract(stego.text if codec.spec.reads == "text" else stego.pixels, work.key) == work.message


def test_extract(benchmark, work):
    assert benchmark(work.extract) == work.message
