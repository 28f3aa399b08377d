"""Reading and writing coefficients, against libjpeg as Pillow runs it."""

import struct
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stegokit import InputError
from stegokit.media.jpeg import segments as markers
from stegokit.media.jpeg.coefficients import Jpeg
from stegokit.media.jpeg.compression import decode_blocks, rounding_errors
from stegokit.media.jpeg.dct import to_samples
from stegokit.media.jpeg.huffman import fit_table, parse_tables
from stegokit.media.jpeg.segments import Segment, join, split

KINDS = {
    "4:2:0": {},
    "4:2:2": {"subsampling": 1},
    "4:4:4 at 100": {"subsampling": 0, "quality": 100},
    "grey": {"mode": "L"},
    "CMYK": {"mode": "CMYK"},
    "RGB": {"keep_rgb": True},
    "restarts": {"restart_marker_blocks": 3},
    "16-bit steps": {"qtables": [[300] * 64] * 2, "quality": -1},
    "one pixel": {"size": (1, 1)},
    "many lanes": {"size": (600, 400), "quality": 95},
}
CODINGS = {"standard": {}, "optimised": {"optimize": True}, "progressive": {"progressive": True}}


def same_coefficients(first, second):
    pairs = zip(first.planes, second.planes, strict=True)
    return all(np.array_equal(one.coefficients, other.coefficients) for one, other in pairs)


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_file_comes_back_byte_for_byte(saved, kind, coding):
    file = saved(**KINDS[kind], **CODINGS[coding])
    jpeg = Jpeg(file)
    assert jpeg.to_bytes() == file
    assert join(jpeg.segments(refit=True)) == file, "fitted tables are libjpeg's own"
    assert same_coefficients(jpeg, Jpeg(saved(**KINDS[kind])))


def test_the_coefficients_are_those_that_libjpeg_decodes(saved, decoded):
    file = saved(mode="L", size=(200, 144))
    (plane,) = Jpeg(file).planes
    samples = to_samples((plane.coefficients * plane.steps).astype(np.float32)) + 128
    assert np.abs(samples.clip(0, 255) - decoded(file)).max() < 1
    blocks = decode_blocks(plane.coefficients.reshape(-1, 64), plane.steps)
    assert np.array_equal(blocks.reshape(18, 25, 8, 8).swapaxes(1, 2).reshape(144, 200), decoded(file))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_flat_picture_whose_lanes_never_fall_into_step(saved, progressive):
    pixels = np.full((1600, 1600), 200, np.uint8)
    pixels[-3:, -3:] = 0
    file = saved(mode="L", pixels=pixels, progressive=progressive)  # also a run past 32,767 blocks
    assert Jpeg(file).to_bytes() == file


def test_a_scan_for_each_component(saved, photo, decoded):
    greys = [saved(mode="L", pixels=photo[:50, :70, channel]) for channel in range(3)]
    parts = [split(grey)[0] for grey in greys]
    frame = struct.pack(">BHHB", 8, 50, 70, 3) + b"R\x11\0G\x11\0B\x11\0"
    tables = [each for each in parts[0] if each.marker in (markers.DQT, markers.DHT)]
    scans = [
        replace(part[-1], body=bytes([1, name, 0, 0, 63, 0]))
        for part, name in zip(parts, b"RGB", strict=True)
    ]
    file = join([*tables, Segment(markers.SOF_BASELINE, frame), *scans])
    assert np.array_equal(decoded(file)[..., 2], decoded(greys[2]))
    jpeg = Jpeg(file)
    assert jpeg.to_bytes() == file
    assert np.array_equal(jpeg.planes[2].coefficients, Jpeg(greys[2]).planes[0].coefficients)


@pytest.mark.parametrize("coding", CODINGS)
def test_changes_that_need_new_symbols(saved, decoded, rng, coding):
    jpeg, plain = Jpeg(saved(quality=30, **CODINGS[coding])), Jpeg(saved(quality=30))
    for plane, twin in zip(jpeg.planes, plain.planes, strict=True):
        chosen = rng.random(plane.coefficients.shape) < 0.01
        chosen[..., 0] = False
        plane.coefficients[chosen] = twin.coefficients[chosen] = rng.choice(
            [-1023, -2, 1, 1023], chosen.sum()
        )
    assert same_coefficients(Jpeg(jpeg.to_bytes()), jpeg)
    assert np.array_equal(decoded(jpeg.to_bytes()), decoded(plain.to_bytes()))


def test_a_fitted_table_has_no_code_over_16_bits():
    table = fit_table(0x10, np.pad(2 ** np.arange(40), (0, 216)))
    assert parse_tables(table.to_bytes())[0].symbols == bytes(range(39, -1, -1))
    assert table.spans.sum() < 2**16


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_blocks": 7}, {"mode": "L"}], ids=str
)
def test_the_top_can_be_read_alone(saved, options):
    file = saved(size=(320, 400), **options)
    (whole, *_), rows_an_mcu = Jpeg(file).planes, 1 if "mode" in options else 2
    for share in (0.0001, 0.11, 0.3):
        top = Jpeg(file, share)
        rows = rows_an_mcu * top.mcu_rows
        assert rows / 50 == pytest.approx(share, abs=0.1)
        assert np.array_equal(top.planes[0].coefficients[:rows], whole.coefficients[:rows])
        assert not top.planes[0].coefficients[rows + 2 :].any()


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("kind", ["4:4:4 at 100", "CMYK", "many lanes", "restarts"])
@pytest.mark.slow
def test_the_low_frequencies_can_be_read_alone(saved, kind, coding):
    file, modes = saved(**KINDS[kind], **CODINGS[coding]), (9, 0, 30, 2)
    for part, whole, last in zip(Jpeg(file, modes=modes).planes, Jpeg(file).planes, modes, strict=False):
        assert np.array_equal(part.coefficients[..., : last + 1], whole.coefficients[..., : last + 1])


def test_padding_of_zeros_is_kept(saved):
    jpeg = Jpeg(saved())
    jpeg._padding_bit = 0
    file = jpeg.to_bytes()
    assert file != saved()
    assert Jpeg(file).to_bytes() == file


def test_rounding_errors_are_within_half_a_step(saved, photo):
    jpeg = Jpeg(saved(pixels=photo[:75, :99], quality=50))
    for number, plane in enumerate(jpeg.planes):
        errors = rounding_errors(photo[:75, :99], plane, number, slice(1, plane.shape[0] - 1))
        assert 0.4 < np.abs(errors).max() < 0.7


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file[: len(file) // 2], "truncated"),
        (lambda file: file[:200], "truncated"),
        (lambda file: file[:-40] + b"\xff\xd9", "truncated"),
        (lambda file: file[:-900] + b"\xff\0" * 40 + file[-820:], "damaged"),
        (lambda file: file.replace(b"\xff\xc0", b"\xff\xc9").replace(b"\xff\xc2", b"\xff\xca"), "arithmetic"),
        (lambda file: file.replace(b"\x00\x11\x08", b"\x00\x11\x0c", 1), "12 bits"),
        (lambda file: file.replace(b"\xff\xc4", b"\xff\xfe"), "Huffman table is missing"),
        (
            lambda file: file.replace(struct.pack(">HH", 141, 203), struct.pack(">HH", 9000, 9000)),
            "truncated",
        ),
        (lambda file: file.replace(struct.pack(">HH", 141, 203), b"\xf0\0\xf0\0"), "pixels"),
    ],
)
def test_a_bad_file_names_its_fault(saved, spoil, cause, progressive):
    with pytest.raises(InputError, match=cause):
        Jpeg(spoil(saved(progressive=progressive)))


def test_a_missing_end_marker_loses_nothing(saved):
    assert Jpeg(saved()[:-2]).to_bytes() == saved()


@settings(max_examples=5 * settings.default.max_examples)
@given(
    st.sampled_from([{}, {"progressive": True}, {"optimize": True}]),
    st.sampled_from([0, 2]),
    st.lists(
        st.tuples(st.integers(2, 2000), st.integers(0, 3), st.binary(max_size=3)), min_size=1, max_size=3
    ),
)
@pytest.mark.slow
def test_a_mangled_file_is_refused_or_written_back_faithfully(saved, coding, restarts, edits):
    file = bytearray(saved(size=(40, 24), restart_marker_blocks=restarts, **coding))
    for start, removed, added in edits:
        file[start % len(file) : start % len(file) + removed] = added
    jpeg = None
    with suppress(InputError):
        Jpeg(bytes(file), 0.6, modes=(5, 0, 0, 0))
    with suppress(InputError):
        jpeg = Jpeg(bytes(file))
    if jpeg:
        assert same_coefficients(Jpeg(jpeg.to_bytes()), jpeg)
