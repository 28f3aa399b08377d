"""The figures in docs/robust.md: `python -m stegokit.bench.figures.robust --data PHOTOS --plot FILE`."""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial, reduce
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageEnhance

from stegokit.arrays import Floats
from stegokit.bench.latency import measure
from stegokit.bench.quality import psnr
from stegokit.bench.speed import Workload
from stegokit.bench.yardsticks import image_yardstick
from stegokit.carriers.robust.codec import RobustCodec
from stegokit.crypto.keys import Key
from stegokit.errors import CapacityError, NoMessageError
from stegokit.media.distortions import recompress, rescale
from stegokit.media.pictures import Pixels, mirrored_to
from stegokit.registry import load
from stegokit.train.images import read_images
from stegokit.train.robust.networks import COMPENSATION

Journey = Callable[[Pixels], Pixels]
_SWEEPS = {
    "JPEG": (95, 75, 60, 50, 40, 30, 20),
    "WEBP": (90, 75, 60, 50, 30),
    "scale": (0.7, 0.5, 0.33, 0.25, 0.15),
}


def _toned(
    kind: Callable[[Image.Image], ImageEnhance.Brightness | ImageEnhance.Contrast], factor: float
) -> Journey:
    return lambda pixels: np.asarray(kind(Image.fromarray(pixels)).enhance(factor))


JOURNEYS: dict[str, Journey] = {
    **{
        f"{name} {quality}": partial(recompress, format=name, quality=int(quality))
        for name in ("JPEG", "WEBP")
        for quality in _SWEEPS[name]
    },
    **{f"scale {factor}": partial(rescale, factor=factor) for factor in _SWEEPS["scale"]},
    **{
        f"halved, {each.name.lower()}": partial(rescale, factor=0.5, resample=each)
        for each in (Image.Resampling.BILINEAR, Image.Resampling.BOX, Image.Resampling.LANCZOS)
    },
    "scale 0.7, JPEG 75": lambda pixels: recompress(rescale(pixels, 0.7), "JPEG", 75),
    "JPEG 90, 80, 70, 85, 75": lambda pixels: reduce(
        lambda each, quality: recompress(each, "JPEG", quality), (90, 80, 70, 85, 75), pixels
    ),
    **{f"brightness {factor}": _toned(ImageEnhance.Brightness, factor) for factor in (0.8, 1.1)},
    **{f"contrast {factor}": _toned(ImageEnhance.Contrast, factor) for factor in (0.8, 1.1)},
    "gamma 0.9": lambda pixels: np.rint(255 * (pixels / 255) ** 0.9).astype(np.uint8),
    "cropped 10%": lambda pixels: pixels[:, pixels.shape[1] // 10 :],
    "cropped 10% at the bottom, JPEG 75": lambda pixels: recompress(
        pixels[: -(len(pixels) // 10)], "JPEG", 75
    ),
    "turned 1 degree": lambda pixels: np.asarray(Image.fromarray(pixels).rotate(1, Image.Resampling.BICUBIC)),
}


class FixedTransform(RobustCodec):
    """The same lattice, frames and code, without the networks."""

    def _run(self, graph: str, **spectra: Floats) -> Floats:
        return (
            spectra["wanted"] * np.float32(COMPENSATION)
            if graph == "encoder"
            else np.zeros_like(spectra["stego"])
        )


def survival(
    codec: RobustCodec, covers: Sequence[Pixels], journeys: dict[str, Journey], length: int | None = None
) -> dict[str, float]:
    """Mean PSNR, and the share of messages that are exact after each journey. A refusal is a loss."""
    rng, key, rows = np.random.default_rng(0), Key.generate(), []
    for cover in covers:
        message = rng.bytes(codec.capacity(cover) if length is None else length)
        try:
            stego = codec.embed(message, key, cover).pixels
        except CapacityError:
            rows.append([8 * len(message), np.nan, *(False for _ in journeys)])
            continue
        exact = (
            _received(codec, each(stego), key, "crop" in name) == message for name, each in journeys.items()
        )
        rows.append([8 * len(message), psnr(cover, stego), *exact])
    return dict(zip(("bits", "psnr", *journeys), np.nanmean(rows, axis=0).round(3).tolist(), strict=True))


def _received(codec: RobustCodec, pixels: Pixels, key: Key, cropped: bool) -> bytes | None:
    try:
        return codec.extract(pixels, key, search_crops=cropped)
    except NoMessageError:
        return None


def from_12_megapixels(codec: RobustCodec, photos: Sequence[Pixels]) -> float:
    journey: dict[str, Journey] = {
        "sent": lambda pixels: recompress(rescale(pixels, 1600 / pixels.shape[1]), "JPEG", 75)
    }
    covers = (rescale(photo, (36e6 / photo.size) ** 0.5) for photo in photos)
    return float(np.mean([survival(codec, [cover], journey)["sent"] for cover in covers]))


def against_yardstick(codec: RobustCodec, photo: Pixels) -> dict[str, float]:
    work = Workload(codec, mirrored_to(photo, (512, 512)))
    embed, extract = (measure(call, 20, time.process_time).p50 for call in (work.embed, work.extract))
    encoder, decoder = image_yardstick(512, 1, clock=time.process_time)
    return {
        "embed_ms": 1000 * embed,
        "extract_ms": 1000 * extract,
        "embed_over_yardstick": embed / encoder,
        "extract_over_yardstick": extract / decoder,
    }


def plot(curves: dict[str, dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 2.8), layout="constrained")
    titles = ("JPEG quality", "WebP quality", "Scale")
    for axes, title, (name, levels) in zip(
        figure.subplots(1, 3, sharey=True), titles, _SWEEPS.items(), strict=True
    ):
        for label, shares in curves.items():
            axes.plot(levels, [100 * shares[f"{name} {level}"] for level in levels], "o-", label=label)
        axes.set(xlabel=title)
        axes.invert_xaxis()
    figure.axes[0].set(ylabel="Exact messages, %")
    figure.axes[0].legend()
    figure.savefig(path, dpi=110)


@click.command()
@click.option("--data", type=click.Path(path_type=Path), required=True)
@click.option("--prefix", default="kodim", help="Use the photographs whose names start with this.")
@click.option("--repeats", default=2, help="Messages for each photograph.")
@click.option("--plot", "plot_path", type=click.Path(path_type=Path))
def main(data: Path, prefix: str, repeats: int, plot_path: Path | None) -> None:
    photos = [pixels for name, pixels in read_images(data) if name.name.startswith(prefix)]
    codec = load("clpstnet-robust", engine="cpu", threads=1)
    curves = {
        "Full": survival(codec, photos * repeats, JOURNEYS),
        "32 bytes": survival(codec, photos, JOURNEYS, 32),
        "Full, no networks": survival(FixedTransform(codec.bundle, "cpu", 1), photos, JOURNEYS),
    }
    if plot_path:
        plot(curves, plot_path)
    rest = {"12 megapixels": from_12_megapixels(codec, photos), "speed": against_yardstick(codec, photos[0])}
    click.echo(json.dumps(curves | rest, indent=1))


if __name__ == "__main__":
    main()
