import io
import pickle

import numpy as np
import pytest
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

import stegokit
from stegokit import CapacityError, InputError, NoMessageError
from stegokit.carriers.jpeg import receiver, steering
from stegokit.carriers.jpeg.cover import JpegCover
from stegokit.carriers.jpeg.pool import Pool
from stegokit.media.jpeg.coefficients import Jpeg
from stegokit.media.jpeg.compression import rounding_errors
from stegokit.media.jpeg.segments import COM, DHT, SOS, Segment, join, split
from stegokit.media.source import Source

pytestmark = pytest.mark.usefixtures("seeded_nonces")


def embed(codec, message, key, cover, **options):
    return codec.embed(message, key, cover, check_cover=False, **options).to_bytes()


def steps_between(cover, carrier):
    return Jpeg(carrier).planes[0].coefficients - Jpeg(cover).planes[0].coefficients


@pytest.mark.parametrize("fill", [0, 0.2, 1])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "L", "progressive": True},
        {"mode": "CMYK", "size": (97, 61)},
        {"quality": 100, "subsampling": 0, "size": (64, 64)},
        {"quality": 20, "optimize": True, "restart_marker_rows": 1},
        {"size": (32, 32)},
    ],
    ids=str,
)
@pytest.mark.slow
def test_every_size_comes_back_from_a_file_of_the_same_kind(codec, key, saved, rng, options, fill):
    cover = saved(**options)
    capacity = codec.capacity(cover)
    assert 8 * capacity >= Jpeg(cover).nonzero_ac()
    message = rng.bytes(round(fill * capacity))
    file = embed(codec, message, key, cover)
    assert codec.extract(file, key) == message
    before, after = (
        [(each.marker, each.body) for each in split(one)[0] if each.marker != DHT] for one in (cover, file)
    )
    assert before == after
    assert not steps_between(cover, file)[..., 0].any()


def test_one_byte_more_is_refused_with_the_ways_to_hold_it(codec, key, saved, rng):
    capacity = stegokit.capacity(saved())
    with pytest.raises(CapacityError, match="save as PNG") as refusal:
        stegokit.embed(rng.bytes(capacity + 1), key, saved())
    assert refusal.value.capacity == capacity


def test_it_is_the_default_for_a_jpeg_cover_and_for_jpeg_output(key, saved, photo):
    for stego in (
        stegokit.embed(b"hi", key, saved()),
        stegokit.embed(b"hi", key, photo[:99, :99], format="jpg"),
    ):
        assert (stego.model, stego.format) == ("clpstnet-jpeg", "jpeg")
        found = stegokit.find(pickle.loads(pickle.dumps(stego)).to_bytes(), key)
        assert (found.message, found.model) == (b"hi", "clpstnet-jpeg")


def test_the_message_survives_whatever_keeps_the_coefficients(codec, key, saved, rng):
    message = rng.bytes(300)
    file = embed(codec, message, key, saved())
    segments = [each for each in split(file)[0] if not each.is_metadata]
    assert codec.extract(join([Segment(COM, b"added"), *segments]) + b"trailer", key) == message
    for coding in ({"progressive": True}, {"optimize": True, "restart_marker_blocks": 5}):
        transcoded = Jpeg(saved(**coding))
        for plane, source in zip(transcoded.planes, Jpeg(file).planes, strict=True):
            plane.coefficients[:] = source.coefficients
        assert codec.extract(transcoded.to_bytes(), key) == message


@pytest.mark.slow
def test_no_message_is_found_where_there_is_none(codec, key, other_key, saved, decoded):
    file = embed(codec, b"hi", key, saved())
    for carrier, tried in ((file, other_key), (saved(), key), (saved(pixels=decoded(file), quality=80), key)):
        with pytest.raises(NoMessageError):
            stegokit.extract(carrier, tried)
    with pytest.raises(NoMessageError, match="JPEG file itself"):
        codec.extract(decoded(file), key)


@pytest.mark.slow
def test_the_header_is_below_a_flat_sky_and_is_ruled_out_from_the_top(
    codec, key, other_key, saved, rng, monkeypatch
):
    pixels = rng.integers(256, size=(272, 512), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
    pixels[:80] = 255
    cover = saved(mode="L", pixels=pixels, quality=60)
    file = embed(codec, b"hi", key, cover)
    assert not steps_between(cover, file)[:9].any()
    shares = []
    monkeypatch.setattr(receiver, "Jpeg", lambda *part: shares.append(part[1]) or Jpeg(*part))
    with pytest.raises(NoMessageError):
        codec.extract(file, other_key)
    assert sum(shares) < 0.4
    monkeypatch.undo()
    monkeypatch.setattr(receiver, "_FIRST_BYTES", 100)  # so that it must look again, further down
    assert codec.extract(file, key) == b"hi"


@pytest.mark.slow
def test_changes_are_few_and_balanced_and_the_file_keeps_its_size(codec, key, saved, rng):
    cover = saved(size=(600, 400), quality=75)
    message = rng.bytes(Jpeg(cover).nonzero_ac() // 20)
    file = embed(codec, message, key, cover)
    steps = steps_between(cover, file)
    assert np.abs(steps).max() == 1
    assert np.count_nonzero(steps) < 0.3 * 8 * len(message)
    assert abs(steps[Jpeg(cover).planes[0].coefficients == 0].mean()) < 0.001
    assert len(file) == pytest.approx(len(cover), rel=0.01)


def test_the_network_guesses_the_true_rounding_errors(codec, saved, photo):
    jpeg = Jpeg(saved(pixels=photo[3:, 5:], quality=75))
    pool = Pool(jpeg.planes, 8000)
    (bands, *_), bias = pool.components, steering.steered_costs(pool, codec.engine, None, 1).bias
    errors = rounding_errors(photo[3:, 5:], bands.plane, 0, slice(0, bands.plane.shape[0]))
    guesses, truth = bands.within(bias)[:9], errors.transpose(2, 0, 1)[bands.modes[:9]]
    assert np.corrcoef(guesses.ravel(), truth.ravel())[0, 1] > 0.15


def test_from_pixels_the_steps_follow_the_true_rounding_errors(codec, key, saved, photo, rng):
    pixels = photo[100:300, 100:400]
    stego = codec.embed(rng.bytes(300), key, pixels, quality=80)
    cover = saved(pixels=pixels, quality=80)
    steps = steps_between(cover, stego.to_bytes())
    errors = rounding_errors(pixels, Jpeg(cover).planes[0], 0, slice(0, len(steps)))
    assert (steps * errors)[steps != 0].mean() > 0.25


def test_coefficients_at_their_limit_stay_in_range(codec, key, saved, rng):
    jpeg = Jpeg(saved(mode="L", size=(64, 64), quality=100))
    jpeg.planes[0].coefficients[..., 1:3] = [1023, -1023]
    message = rng.bytes(200)
    file = embed(codec, message, key, jpeg.to_bytes())
    assert np.abs(Jpeg(file).planes[0].coefficients[..., 1:]).max() == 1023
    assert codec.extract(file, key) == message


def test_a_flat_picture_says_how_little_it_holds(codec, key, saved):
    cover = saved(pixels=np.full((200, 200, 3), 90, np.uint8))
    assert codec.capacity(cover) == 0
    with pytest.raises(CapacityError, match=r"too flat.*0 bytes"):
        codec.embed(b"", key, cover)


def test_another_format_is_refused_with_the_remedy(codec, key, saved, tmp_path):
    stego = codec.embed(b"hi", key, saved())
    with pytest.raises(InputError, match="embed again with format='png'"):
        stego.save(tmp_path / "carrier.png")
    with pytest.raises(InputError, match="when embedding"):
        stego.to_bytes("jpeg", quality=70)
    assert not list(tmp_path.iterdir())
    assert stego.image.size == (203, 141)


@pytest.mark.parametrize("cause", ["truncated", "12 bits"])
def test_an_unreadable_file_names_the_cause(codec, key, saved, cause):
    file = saved()[:3000] if cause == "truncated" else saved().replace(b"\0\x11\x08", b"\0\x11\x0c", 1)
    for call in (
        lambda: codec.capacity(file),
        lambda: codec.extract(file, key),
        lambda: stegokit.extract(file, key),
        lambda: stegokit.embed(b"", key, file),
    ):
        with pytest.raises(InputError, match=cause):
            call()


def test_the_search_names_arithmetic_coding_where_pillow_fails_too(key, saved, monkeypatch):
    def fail(image):
        raise OSError("broken data stream")

    file = saved().replace(b"\xff\xc0", b"\xff\xc9", 1)
    monkeypatch.setattr(JpegImageFile, "load", fail)  # as it does on any such file over 64 kB
    with pytest.raises(InputError, match="arithmetic coding"):
        stegokit.extract(file, key)


def test_a_file_that_was_written_wrongly_is_not_returned(codec, key, saved, rng, monkeypatch):
    write = JpegCover.to_bytes

    def write_wrongly(cover):
        jpeg = Jpeg(write(cover))
        jpeg.planes[0].coefficients[-1, :, 12] += 1  # past the header's positions
        return jpeg.to_bytes()

    monkeypatch.setattr(JpegCover, "to_bytes", write_wrongly)
    with pytest.raises(CapacityError, match="could not make"):
        embed(codec, rng.bytes(300), key, saved())


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"progressive": True, "restart_marker_rows": 3}], ids=str)
def test_a_file_whose_top_is_read_first_reads_back(codec, key, saved, photo, rng, options):
    cover = saved(pixels=np.tile(photo, (2, 2, 1)), quality=92, **options)
    assert len(cover) > 3 * receiver._FIRST_BYTES
    assert Jpeg(cover).planes[0].blocks > 3 * receiver._FIRST_BLOCKS
    message = rng.bytes(3000)
    assert codec.extract(embed(codec, message, key, cover), key) == message


@pytest.mark.slow
def test_a_large_cover_that_holds_a_robust_message_is_refused(key, photo):
    large = Image.fromarray(photo).resize((1650, 1100))
    with pytest.raises(InputError, match="already holds"):
        stegokit.embed(
            b"new", key, stegokit.load("clpstnet-robust").embed(b"old", key, large).to_bytes("jpeg")
        )


def test_a_cover_that_only_pillow_reads_is_compressed_again(codec, key, saved):
    segments, _ = split(saved(progressive=True))
    assert segments[-1].marker == SOS
    stego = codec.embed(b"hi", key, join(segments[:-1]))
    assert "compressed again" in stego.diagnostics.caution
    assert codec.extract(stego, key) == b"hi"


def test_an_image_that_was_only_opened_counts_as_its_file(codec, key, saved):
    file = embed(codec, b"hi", key, Image.open(io.BytesIO(saved())))
    assert np.count_nonzero(steps_between(saved(), file)) < 100
    assert stegokit.extract(Image.open(io.BytesIO(file)), key) == b"hi"


@pytest.fixture
def old_carrier(codec, key, saved, photo):
    """Grey and unclipped, so that compressing its pixels again gives the same coefficients."""
    return embed(codec, b"old", key, saved(mode="L", pixels=photo // 2 + 64, quality=60))


def test_pixels_that_would_give_an_old_message_back_are_noticed(codec, key, old_carrier, decoded):
    assert codec.leftover(Source(old_carrier), Source(decoded(old_carrier)), key) == b"old"


@pytest.mark.slow
@pytest.mark.parametrize("choice", [{}, {"format": "png"}, {"robust": True}], ids=str)
def test_an_old_message_does_not_outlast_a_new_one(codec, key, old_carrier, choice):
    new = stegokit.embed(b"new", key, old_carrier, **choice)
    assert stegokit.extract(new.to_bytes(), key) == b"new"
    assert codec.leftover(Source(old_carrier), new.as_source(), key) == (None if choice else b"new")
