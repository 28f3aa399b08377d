import gc
import io
import pickle
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base

import stegokit
from stegokit import CapacityError, InputError, NoMessageError, embed_split, extract_split


def saved(pixels, format, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def covers(photo):
    return [photo[:40, :40], photo[100:180, 100:180], photo[200:260, 300:420]]


@pytest.fixture(scope="module")
def message():
    return np.random.default_rng(0).bytes(1500)


@pytest.fixture(scope="module")
def album(message, key, covers):
    return embed_split(message, key, covers)


def test_any_order_copies_and_unrelated_files_give_the_message(album, message, key, other_key, covers):
    whole = stegokit.embed(b"another", key, covers[0])
    files = [
        album[2],
        covers[1],
        b"a note",
        whole,
        io.BytesIO(album[0].to_bytes()),
        album[2],
        album[1].pixels,
    ]
    assert extract_split(files, [other_key, key], threads=2) == message


def test_every_cover_is_filled_equally(key, covers, rng):
    message = rng.bytes(stegokit.capacity(covers=covers) // 2)
    assert [part.diagnostics.fill for part in embed_split(message, key, covers)] == pytest.approx(
        [0.5] * 3, abs=0.02
    )


def test_capacity_is_just_what_fits(key, covers, rng):
    message = rng.bytes(stegokit.capacity(covers=covers))
    assert extract_split(embed_split(message, key, covers), key) == message
    with pytest.raises(CapacityError, match=f"holds {len(message):,} bytes") as refusal:
        embed_split(message + b"!", key, covers)
    assert refusal.value.capacity == len(message)


@pytest.mark.parametrize("message", [b"", b"!", bytes(100_000)], ids=len)
def test_short_and_compressible_messages_use_every_cover(message, key, covers):
    album = embed_split(message, key, covers)
    assert (len(album), extract_split(album, key)) == (3, message)


@pytest.mark.slow
def test_each_cover_keeps_its_format(key, photo):
    cover = photo[:256, :256]
    files = [saved(cover, format) for format in ("JPEG", "PNG", "TIFF", "BMP")] + [
        saved(cover, "WEBP", lossless=True)
    ]
    album = embed_split(b"mixed" * 10, key, files)
    assert [part.format for part in album] == ["jpeg", "png", "tiff", "bmp", "webp-lossless"]
    assert [Image.open(io.BytesIO(part.to_bytes())).format for part in album] == [
        "JPEG",
        "PNG",
        "TIFF",
        "BMP",
        "WEBP",
    ]
    assert extract_split([part.to_bytes() for part in album], key) == b"mixed" * 10
    with pytest.raises(InputError):
        album[0].to_bytes("png")


def test_a_missing_part_is_counted(album, key, other_key):
    with pytest.raises(NoMessageError, match=r"Found 2 of 3 parts.*could not be read. carrier 4"):
        extract_split([album[0], album[2], album[2], album[1].to_bytes()[:200]], key)
    with pytest.raises(NoMessageError, match="no part"):
        extract_split(album, other_key)


def test_two_albums_of_the_same_message_never_mix(album, message, key, covers):
    again = embed_split(message, key, covers)
    for files in ([album[0], again[1], album[2]], [*album, again[0]]):
        with pytest.raises(InputError, match="2 different messages"):
            extract_split(files, key)


@pytest.mark.slow
def test_one_part_is_never_returned_as_the_message(album, key, photo):
    (robust,) = embed_split(b"note", key, [photo], robust=True)
    codec = stegokit.load(robust.model)
    readers = [
        stegokit.extract,
        stegokit.find,
        codec.extract,
        lambda *given: codec.extract(*given, search_crops=False),
    ]
    for read in readers:
        with pytest.raises(InputError, match="part 1 of 1"):
            read(robust, key)
    with pytest.raises(InputError, match=r"part 2 of 3.*--join"):
        stegokit.load("clpstnet").extract(album[1], key)


def test_a_listed_cover_must_be_usable_and_a_folders_is_left_out(key, covers, tmp_path, caplog):
    with pytest.raises(CapacityError, match="cover 2: This cover is too small"):
        embed_split(b"note", key, [covers[0], covers[0][:4, :4]])
    (tmp_path / "a.png").write_bytes(saved(covers[0], "PNG"))
    (tmp_path / "b.mov").write_bytes(bytes(100))
    assert [part.cover for part in embed_split(b"note", key, tmp_path)] == [tmp_path / "a.png"]
    assert "b.mov" in caplog.text
    assert stegokit.capacity(tmp_path) == stegokit.capacity(covers=covers[:1])


def test_a_list_may_hold_folders(album, message, key, covers, tmp_path):
    album[0].save(tmp_path / "0.png")
    album[1].save(tmp_path / "1.png")
    assert extract_split([album[2], tmp_path], key) == message
    assert stegokit.capacity(covers=[covers[2], tmp_path]) == stegokit.capacity(covers=covers)


def test_a_wrong_argument_is_named(key, covers, tmp_path):
    mistakes = [
        (tmp_path / "typo", "typo is not a folder"),
        ([tmp_path / "typo"], "No such file"),
        (covers[2], "not one array"),
        ([], "There are no"),
    ]
    for album, cause in mistakes:
        with pytest.raises(InputError, match=cause):
            embed_split(b"", key, album)
        with pytest.raises(InputError, match=cause):
            extract_split(album, key)
    with pytest.raises(InputError, match="must be a function"):
        embed_split(b"", key, covers, progress=True)
    with pytest.raises(NoMessageError, match="whole message is in 'carrier 1'"):
        extract_split([stegokit.embed(b"note", key, covers[0])], key)


def test_a_quality_that_cannot_apply_is_refused(key, covers, tmp_path):
    (tmp_path / "a.png").write_bytes(saved(covers[0], "PNG"))
    with pytest.raises(InputError, match="has neither"):
        embed_split(b"note", key, tmp_path, quality=80)
    (tmp_path / "b.jpg").write_bytes(saved(covers[2], "JPEG"))
    with pytest.raises(InputError, match="100"):
        embed_split(b"note", key, tmp_path, quality=800)


@pytest.mark.slow
def test_the_carriers_are_not_kept_in_memory(key, photo):
    covers = [saved(photo[:256, :256], "BMP")] * 8
    embed_split(b"note", key, covers[:1])  # fills the caches
    tracemalloc.start()
    try:
        album = embed_split(b"note", key, covers, threads=1)
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < sum(len(part.to_bytes()) for part in album) / 2


@pytest.mark.parametrize("keep", [False, True])
def test_a_converted_carrier_keeps_metadata_only_if_asked(key, covers, keep):
    (exif := Image.Exif())[Base.Make] = "Camera"
    (part,) = embed_split(b"note", key, [saved(covers[0], "PNG", exif=exif)], keep_metadata=keep)
    assert (Base.Make in Image.open(io.BytesIO(part.to_bytes("webp-lossless"))).getexif()) == keep


def test_progress_is_reported_and_carriers_can_be_pickled_or_converted(message, key, covers):
    steps = []
    album = embed_split(message, key, covers, threads=2, progress=lambda *step: steps.append(step))
    assert steps == [(stage, done, 3) for stage in ("Measuring", "Embedding") for done in (1, 2, 3)]
    assert extract_split(pickle.loads(pickle.dumps(album)), key) == message
    assert extract_split([part.to_bytes("tiff") for part in album], key) == message
