import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import cast

import click

from stegokit import Codec, ImageSource, Key, ModelError
from stegokit.bench.quality import psnr
from stegokit.bench.report.rows import Row
from stegokit.bench.sample import SAMPLE_PHOTO
from stegokit.bench.workload import Workload, pixels_of, usual_options
from stegokit.cli import options, reports
from stegokit.media.files import write_folder
from stegokit.media.formats import suffix_of
from stegokit.registry import codec_classes, load, model_names

_MESSAGE = b"Meet me at noon, by the old lighthouse."
_KEY_FILE = "demo.key"


@click.command()
@click.option(
    "--output", "-o", type=options.PATH, help="Folder for the key and carriers.  [default: none are kept]"
)
@options.force
@options.engine
@options.as_json
def demo(output: Path | None, force: bool, engine: str, as_json: bool) -> None:
    """Hide a message with each installed model, save it, and get it back."""
    key = Key.generate()
    suffixes = {suffix_of(each) for kind in codec_classes() for each in kind.spec.formats}
    ours = {_KEY_FILE, *(name + suffix for name in model_names() for suffix in suffixes)}
    with (
        TemporaryDirectory() as scratch,
        write_folder(output or scratch, overwrite=force, ours=lambda _: ours) as folder,
    ):
        key.save(folder / _KEY_FILE)
        rows = [_round_trip(load(name, engine=engine), key, folder) for name in model_names()]
    reports.report(rows, as_json)
    if output:
        # The command is named as it was called, because it may not be on the PATH.
        hint = [sys.argv[0], "extract", "--key", str(output / _KEY_FILE), str(output / rows[0]["file"])]
        click.echo(f"Try: {shlex.join(hint)}", err=True)


def _round_trip(codec: Codec, key: Key, folder: Path) -> Row:
    work = Workload(codec, usual_options(codec, pixels_of(SAMPLE_PHOTO), (128, 128)), _MESSAGE, key)
    work.stego.save(path := folder / (codec.name + suffix_of(work.stego.format)))
    if (found := codec.extract(path, key)) != _MESSAGE:
        raise ModelError(f"{codec.name} returned other bytes than were hidden.")
    cover = cast("ImageSource | None", work.options.get("cover"))
    return {
        "file": path.name,
        "recovered": found.decode(),
        "capacity_bytes": codec.capacity_with(work.options),
        "psnr_db": None if cover is None else psnr(pixels_of(cover), pixels_of(work.carrier)),
        "used_networks": work.stego.diagnostics.used_networks,
        "embed_ms": timeit(work.embed, number=1) * 1000,
        "extract_ms": timeit(lambda: codec.extract(path, key), number=1) * 1000,
    }
