"""A round trip through a saved file with each shipped model."""

import time
from pathlib import Path
from typing import Any

from stegokit.bench.exchange import full_load, usual_suffix
from stegokit.bench.quality import psnr
from stegokit.bench.sample import SAMPLE_PHOTO
from stegokit.crypto.keys import Key
from stegokit.errors import ModelError
from stegokit.media.pictures import read_picture
from stegokit.registry import model_names

MESSAGE = b"Meet me at noon, by the old lighthouse."
KEY_FILE = "demo.key"


def demo_files(folder: Path) -> set[str]:
    return {
        KEY_FILE,
        *(name + suffix for name in model_names() for suffix in (".png", ".jpg", ".txt")),
    }


def round_trip(codec: Any, key: Key, folder: Path) -> dict[str, object]:
    cover = read_picture(SAMPLE_PHOTO)
    where, capacity = full_load(codec, cover)
    path = folder / (codec.name + usual_suffix(codec))
    codec.embed(b"", key, **where)  # loads the graphs
    start = time.perf_counter()
    stego = codec.embed(MESSAGE, key, **where)
    embedded = time.perf_counter()
    stego.save(path)
    saved = time.perf_counter()
    found = codec.extract(path, key)
    extracted = time.perf_counter()
    if found != MESSAGE:
        raise ModelError(f"{codec.name} returned other bytes than were hidden.")
    return {
        "file": path.name,
        "recovered": found.decode(),
        "capacity_bytes": capacity if where else codec.capacity(),
        "psnr_db": psnr(cover.colour, stego.pixels) if "cover" in where else None,
        "embed_ms": 1000 * (embedded - start),
        "extract_ms": 1000 * (extracted - saved),
    }
