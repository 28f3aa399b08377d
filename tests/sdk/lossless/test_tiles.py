import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stegokit import Key
from stegokit.carriers.lossless.canvas import ClpstnetSettings
from stegokit.carriers.lossless.samples import visible_samples
from stegokit.carriers.lossless.tiles import Tiling
from stegokit.coding.ldpc import MAX_RATE
from stegokit.crypto.frames import Frame
from stegokit.media.pictures import Picture


def tiles_of(picture, share, multiple=2):
    """Each tile's positions, for a message of that share of the capacity."""
    settings = ClpstnetSettings(
        depth=3, fill=3, keyed=False, multiple=multiple, tile=32, code_rate=MAX_RATE, tiled=True
    )
    tiling = Tiling(settings, picture)
    if (room := tiling.room(3)) < 0:
        return None, []
    frame = Frame(Key(bytes(32)), settings.label, bytes(16), int(share * room), False)
    return frame, [tiling.positions(tile) for tile in tiling.tiles_for(frame)]


@given(
    height=st.integers(1, 90),
    width=st.integers(1, 300),
    channels=st.sampled_from([1, 3]),
    visible=st.sampled_from([None, 0.2, 0.98]),
    share=st.sampled_from([0, 0.3, 0.9, 1]),
    multiple=st.sampled_from([2, 8]),
)
@pytest.mark.slow
def test_tiles_hold_the_body_and_never_overlap(height, width, channels, visible, share, multiple):
    alpha = visible and (np.random.default_rng(0).random((height, width)) < visible).astype(np.uint8)
    picture = Picture(np.zeros((height, width, channels), np.uint8), alpha)
    frame, tiles = tiles_of(picture, share, multiple)
    if frame is None:
        assert visible or height * width * channels < 3000 or width < 3
        return
    positions = np.concatenate([tile.ravel() for tile in tiles])
    assert len(np.unique(positions)) == len(positions) >= 8 * frame.body_bytes / MAX_RATE
    assert 0 <= positions.min() <= positions.max() < len(visible_samples(picture))
    assert all(side % multiple == 0 and 0 < side <= 32 for tile in tiles for side in tile.shape[1:])


@pytest.mark.parametrize("hidden_columns", [0, 7])
def test_a_tile_is_a_rectangle_of_the_picture(hidden_columns):
    rows, columns = np.mgrid[:67, :81].astype(np.uint8)
    alpha = (columns >= hidden_columns).astype(np.uint8) if hidden_columns else None
    picture = Picture(np.dstack([rows, columns, rows]), alpha)
    for positions in tiles_of(picture, 1)[1]:
        row, column, _ = visible_samples(picture)[positions].astype(int)
        assert (np.stack([row - row[0, 0], column - column[0, 0]]) == np.indices(row.shape)).all()
