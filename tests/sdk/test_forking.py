"""A pre-forking server's life. Each test is a program of its own, since what matters is how it exits."""

import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import stegokit
from stegokit.caching import cached_property
from stegokit.registry import model_folder
from stegokit.runtime.engines import open_engine

PRELUDE = """
import gc, os, signal, sys, threading, time
import stegokit
from stegokit.bench.sample import SAMPLE_PHOTO as photo
signal.alarm(60)
key = stegokit.Key.generate()

def in_child(work):
    if not (child := os.fork()):
        signal.alarm(20)
        work()
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0

def while_blocked(start, work):
    '''Fork while another thread, which runs `start(block)`, is inside `block()`.'''
    inside, forked, parent = threading.Event(), threading.Event(), os.getpid()
    def block():
        if os.getpid() == parent:
            inside.set()
            forked.wait()
    (thread := threading.Thread(target=start, args=[block])).start()
    assert inside.wait(20)
    try:
        in_child(work)
    finally:
        forked.set()
        thread.join()
"""

PROGRAMS = {
    "inherited and shared codecs": """
        glow = stegokit.load("glow-terrain", engine="cpu", threads=2)
        def round_trips():
            assert stegokit.extract(glow.embed(b"a", key), key, engine="cpu", threads=2) == b"a"
            stego = stegokit.embed(b"b", key, photo, robust=True, engine="cpu")
            assert stegokit.extract(stego.to_bytes(), key, engine="cpu") == b"b"
        round_trips()
        in_child(lambda: None)
        in_child(lambda: (glow.close(), gc.collect()))
        in_child(lambda: (round_trips(), in_child(lambda: None)))
        round_trips()
    """,
    "while an engine opens and a graph loads": """
        from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine
        codec = stegokit.load("glow-terrain", engine="cpu")
        for step in "__init__", "_load":
            fresh, original = type(codec)(codec.bundle, "cpu"), getattr(OnnxRuntimeEngine, step)
            def start(block):
                setattr(OnnxRuntimeEngine, step, lambda *given: (block(), original(*given))[1])
                fresh.embed(b"parent", key)
            while_blocked(start, lambda: fresh.embed(b"child", key))
            setattr(OnnxRuntimeEngine, step, original)
    """,
    "while a PIL image and a cached property load": """
        from PIL import Image
        def start(block):
            image = Image.open(photo).copy()  # an unread JPEG would be taken as its file
            load, image.load = image.load, lambda: (block(), load())[1]
            stegokit.capacity(image, format="png")
        while_blocked(start, lambda: stegokit.embed(b"child", key, Image.open(photo), format="png"))

        settings = stegokit.Bundle.settings
        def start(block):
            stegokit.Bundle.settings = lambda *arguments: (block(), settings(*arguments))[1]
            stegokit.load("glow-terrain", engine="cpu")
        while_blocked(start, lambda: stegokit.load("glow-flowers", engine="cpu"))
    """,
    "while ONNX Runtime is imported": """
        importing = threading.Event()
        class SlowFinder:
            def find_spec(name, *rest):
                if name == "onnxruntime":
                    from importlib.machinery import PathFinder
                    spec = PathFinder.find_spec(name)
                    run = spec.loader.exec_module
                    spec.loader.exec_module = lambda module: (importing.set(), time.sleep(0.2), run(module))
                    return spec
        sys.meta_path.insert(0, SlowFinder)
        threading.Thread(target=lambda: stegokit.load("clpstnet", engine="cpu")).start()
        importing.wait()
        in_child(lambda: stegokit.load("clpstnet", engine="cpu"))
    """,
    "while pydantic builds a model": """
        from stegokit.runtime.manifest import Record
        building, interval = threading.Event(), sys.getswitchinterval()
        class Slow:
            def __get_pydantic_core_schema__(source, handler):
                building.set()
                time.sleep(0.2)
                return handler(object)
        class Settings(Record, extra="ignore"):
            slow: Slow = None
        bundle = stegokit.load("glow-terrain", engine="cpu").bundle
        threading.Thread(target=bundle.settings, args=[Settings]).start()
        building.wait()
        in_child(lambda: bundle.settings(Settings))
        assert sys.getswitchinterval() == interval
    """,
    "while another thread multiplies matrices": """
        import numpy as np, threadpoolctl
        from stegokit.blas import one_blas_thread
        threadpoolctl.threadpool_limits(2, "blas")
        before = threadpoolctl.threadpool_info()
        done, matrix = threading.Event(), np.ones((400, 400), np.float32)
        @one_blas_thread()
        def multiply():
            while not done.is_set():
                matrix @ matrix
        threading.Thread(target=multiply, daemon=True).start()
        for _ in range(5):
            time.sleep(0.02)
            in_child(lambda: os._exit(threadpoolctl.threadpool_info() != before))
        done.set()
        time.sleep(0.1)
    """,
}


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_forked_child_works_and_exits(program):
    code = PRELUDE + textwrap.dedent(PROGRAMS[program])
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr


def test_threads_that_open_a_codec_together_open_one_engine():
    opened, overlap = [], threading.Barrier(2)

    def factory(bundle):
        opened.append(open_engine(bundle, "cpu"))
        with suppress(threading.BrokenBarrierError):
            overlap.wait(0.1)
        return opened[-1]

    codec = stegokit.GlowCodec(stegokit.Bundle.open(model_folder("glow-terrain")), factory)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: codec.engine, range(2))) == opened * 2


def test_a_cached_property_holds_no_lock_and_keeps_its_first_value():
    overlap = threading.Barrier(2)

    class Owner:
        @cached_property
        def value(self):
            overlap.wait(10)
            return object()

    owner = Owner()
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda _: owner.value, range(2))) == {owner.value}
