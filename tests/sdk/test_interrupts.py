"""Ctrl-C reaches the workers. Left alone, each piece of work here would run for minutes."""

import _thread
import signal
import threading
import time

import numpy as np
import pytest

import stegokit
from stegokit.cli import main
from stegokit.parallel import in_threads
from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine, onnxruntime


@pytest.fixture(autouse=True)
def _ctrl_c_raises():
    """A shell starts a background job with SIGINT ignored, and then `interrupt_main` does nothing."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def workers():
    """Afterwards, no thread that the test started is left."""
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


@pytest.fixture
def endless(workers):
    """Work that presses Ctrl-C once two threads are in it, and records how it ended."""
    both = threading.Barrier(2, action=_thread.interrupt_main)

    def work(*_):
        try:
            both.wait(10)
            for _ in range(3000):
                time.sleep(0.01)
            work.endings.append("finished")
        except KeyboardInterrupt:
            work.endings.append("interrupted")
            raise

    work.endings = []
    return work


def test_a_batch_stops(endless, key, monkeypatch):
    codec = stegokit.load("text-vae", engine="cpu", threads=2)
    monkeypatch.setattr(OnnxRuntimeEngine, "run", endless)
    with pytest.raises(KeyboardInterrupt):
        codec.embed_batch([b"hi"] * 20, key, return_errors=True)
    assert endless.endings == ["interrupted"] * 2


@pytest.mark.slow
def test_a_folder_of_texts_stops_and_leaves_no_partial_file(endless, key, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    key.save("my.key")
    (tmp_path / "in").mkdir()
    for name in "abcd":
        (tmp_path / "in" / name).write_bytes(b"")
    monkeypatch.setattr("os.fsync", endless)  # each draft is on disk by then
    assert main(["embed", "-k", "my.key", "-m", "text-vae", "-i", "in", "-o", "out", "--threads", "2"]) == 2
    assert "interrupted" in capsys.readouterr().err
    assert endless.endings == ["interrupted"] * 2
    assert not list((tmp_path / "out").iterdir())


def test_a_running_graph_is_told_to_stop(workers, monkeypatch):
    stopped, both = [], threading.Barrier(2, action=_thread.interrupt_main)

    def native_run(session, names, inputs, options):
        try:
            both.wait(10)
            for _ in range(3000):
                time.sleep(0.01)
        finally:
            time.sleep(0.05)
            stopped.append(options.terminate)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", native_run)
    engine = stegokit.load("clpstnet-robust", engine="cpu").engine
    with pytest.raises(KeyboardInterrupt):
        list(in_threads(lambda _: engine.run("decoder", {"stego": np.zeros(1)}), [0, 1], 2))
    assert stopped == [True, True]


def test_an_ordinary_error_lets_running_work_finish():
    started, finished = threading.Event(), []

    def work(item):
        if item == 0:
            started.wait(10)
            raise LookupError
        started.set()
        time.sleep(0.05)
        finished.append(item)

    with pytest.raises(LookupError):
        list(in_threads(work, [0, 1], 2))
    assert finished == [1]
