"""What every codec promises."""

import io
import multiprocessing
import pickle
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

import stegokit
from stegokit import CapacityError, CoverCodec, InputError, ModelError, NoMessageError
from stegokit.bench.soak import soak
from stegokit.carriers.text.sampler import StuckError
from stegokit.crypto.parts import Part
from stegokit.registry import model_folder, model_names

MODELS = [*model_names(), Path(__file__).parents[1] / "frozen/bundles/own-causal"]


@pytest.fixture(scope="module", params=MODELS, ids=lambda model: Path(model).name)
def codec(request):
    return stegokit.load(request.param, engine="cpu", threads=3)


@pytest.mark.slow
def test_batches_keep_their_order_and_their_errors(codec, key, other_key, photo, rng):
    messages = [b"one", b"", rng.bytes(2**23), b"four"]
    covers = {"covers": [photo] * 4} if isinstance(codec, CoverCodec) else {}
    with pytest.raises(CapacityError):
        codec.embed_batch(messages, key, **covers)
    carriers = codec.embed_batch(messages, key, return_errors=True, **covers)
    assert isinstance(carriers.pop(2), CapacityError)
    assert codec.extract_batch(carriers, key) == [b"one", b"", b"four"]
    (error,) = codec.extract_batch([carriers[0].to_bytes()], other_key, return_errors=True)
    assert isinstance(error, NoMessageError)


class SlowFile(io.BytesIO):
    """Lets another thread in before each read, as a file on disk does."""

    def read(self, size=-1):
        time.sleep(0.005)
        return super().read(size)


@pytest.mark.parametrize("opened", [SlowFile, lambda data: Image.open(SlowFile(data))], ids=["file", "image"])
@pytest.mark.slow
def test_a_batch_may_name_one_open_file_many_times(key, photo, opened):
    codec, messages = stegokit.load("clpstnet", threads=4), [b"a", b"b", b"c", b"d"]
    file = codec.embed(b"", stegokit.Key.generate(), photo[:64, :64]).to_bytes()
    for covers in ({"covers": [opened(file)] * 4}, {"cover": opened(file)}):
        carriers = codec.embed_batch(messages, key, **covers)
        assert codec.extract_batch(carriers, key) == messages
        assert all(abs(each.pixels.astype(int) - photo[:64, :64]).max() <= 2 for each in carriers)
    assert codec.extract_batch([opened(carriers[0].to_bytes())] * 4, key) == [b"a"] * 4


def test_a_batch_that_does_not_add_up_is_refused(codec, key, photo):
    for messages, covers in (([b"a", b"b"], [photo]), (b"one message", None)):
        with pytest.raises(InputError):
            codec.embed_batch(messages, key, covers=covers)


@pytest.mark.slow
def test_every_codec_works_in_another_process_and_its_carrier_holds_no_secret(key, photo):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for codec in map(stegokit.load, MODELS):
            where = {"cover": photo} if isinstance(codec, CoverCodec) else {}
            stego = pool.submit(codec.embed, b"the secret", key, **where).result()
            assert codec.extract(stego, key) == b"the secret"
            assert b"the secret" not in pickle.dumps(stego)
            assert bytes(range(32)) not in pickle.dumps(stego)
        with pytest.raises(StuckError):
            pool.submit(stegokit.load("text-vae").embed, b"hi", key, min_p=0.99999999).result()


@pytest.mark.slow
def test_threads_share_every_codec():
    assert soak(trips=60, threads=8, rounds=2).wrong == 0


def test_a_bundle_that_is_replaced_after_loading_is_not_mixed_in(tmp_path, key):
    shutil.copytree(model_folder("glow-terrain"), tmp_path / "model")
    codec = stegokit.load(tmp_path / "model", engine="cpu")
    shutil.copytree(model_folder("glow-flowers"), tmp_path / "model", dirs_exist_ok=True)
    with pytest.raises(ModelError, match="changed"):
        codec.embed(b"", key)


def test_a_returned_error_holds_no_picture(codec, key, photo):
    (error,) = codec.extract_batch(
        [b"Plain words." if codec.spec.reads == "text" else photo], key, return_errors=True
    )
    assert isinstance(error, NoMessageError)
    assert (error.__traceback__, error.__context__, error.__cause__) == (None, None, None)


@pytest.mark.slow
def test_a_part_of_an_album_is_never_returned_as_the_message(codec, key, photo):
    options = {"cover": photo[:256, :256]} if isinstance(codec, CoverCodec) else {}
    part = Part(bytes(12), 0, 2, False, b"half").to_message(key)
    with pytest.raises(InputError, match="part 1 of 2"):
        codec.extract(codec.embed_with(part, key, options).to_bytes(), key)
