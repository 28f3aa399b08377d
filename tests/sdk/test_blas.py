import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_limits

import stegokit
from stegokit import blas
from stegokit.registry import model_names
from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine


def counts():
    return {library.num_threads for library in blas._libraries()}


@pytest.fixture(autouse=True)
def _host_wants_three():
    with threadpool_limits(3, "blas"):
        if counts() != {3}:
            pytest.skip("this BLAS has no thread count to set")
        yield


@pytest.mark.slow
@pytest.mark.parametrize("model", model_names())
def test_every_model_works_on_one_blas_thread_and_restores_the_hosts(model, key, photo, monkeypatch):
    seen, codec = [], stegokit.load(model, engine="cpu", threads=1)
    for owner, name in (OnnxRuntimeEngine, "run"), (type(codec), "_read"):
        call = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, call=call: seen.append(counts()) or call(*given))
    stego = codec.embed(b"hi", key, **({"cover": photo} if isinstance(codec, stegokit.CoverCodec) else {}))
    assert codec.extract(stego.to_bytes(), key) == b"hi"
    assert seen
    assert all(each == {1} for each in seen)
    assert counts() == {3}


def test_the_last_of_overlapping_calls_restores_the_setting():
    entered, leave = threading.Event(), threading.Event()

    @blas.one_blas_thread()
    def second():
        entered.set()
        leave.wait(10)
        return counts()

    with ThreadPoolExecutor(1) as pool:
        with blas.one_blas_thread():
            inside = pool.submit(second)
            entered.wait(10)
        leave.set()
        assert inside.result() == {1}
        assert counts() == {3}
        with threadpool_limits(2, "blas"):  # the pool's thread has kept no claim on the setting
            assert counts() == {2}


def test_an_error_restores_the_setting(key):
    with pytest.raises(stegokit.InputError):
        stegokit.load("clpstnet", engine="cpu").embed(b"hi", key, cover=b"\0 no picture")
    assert counts() == {3}


def test_a_setting_that_the_host_makes_meanwhile_stays():
    with blas.one_blas_thread():
        threadpool_limits(2, "blas")
    assert counts() == {2}
