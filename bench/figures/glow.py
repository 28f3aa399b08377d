"""The figures and sample grids in docs/glow.md, on one thread.

python -m stegokit.bench.figures.glow [--model NAME]... [--only FIGURE]...
"""

import json
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

import click
import numpy as np
import torch
from PIL import Image

from stegokit.bench.latency import measure
from stegokit.bench.latents import against_normal, against_samples, send_zeros
from stegokit.bench.watched_engine import WatchedEngine
from stegokit.carriers.glow.codec import GlowCodec
from stegokit.crypto.keys import Key
from stegokit.errors import StegoError
from stegokit.export.glow import graphs_of
from stegokit.registry import load
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.glow import Task

_SIZE = (128, 128)
_PIXELS = _SIZE[0] * _SIZE[1]
_DISTRIBUTION_SIZE = (64, 64)  # small enough to check all 75 million pairs of positions
_MODELS = ("glow-flowers", "glow-terrain")


class Figures:
    """`share` scales the number of messages, for a quick look."""

    def __init__(self, model: str, images: Path, share: float) -> None:
        self._codec = load(model, GlowCodec, engine="cpu", threads=1)
        self._engine = self._codec._engine = WatchedEngine(self._codec.engine)
        self._images, self._share = images, share
        self._rng = np.random.default_rng(0)
        self._key = Key(self._rng.bytes(32))
        self._codec.embed(b"", self._key)  # loads the graphs

    def capacity(self) -> object:
        """Full messages through `embed`, a PNG file and `extract`, with the time that each takes."""
        length, count = self._codec.capacity(size=_SIZE), self._count(500)
        exact, redrawn, seconds = 0, 0, np.zeros((2, 2))
        for _ in range(count):
            message = self._rng.bytes(length)
            with suppress(StegoError):
                start = self._clocks()
                stego = self._codec.embed(message, self._key, size=_SIZE)
                file, middle = stego.to_bytes(), self._clocks()
                redrawn += stego.attempts > 1
                exact += self._codec.extract(file, self._key) == message
                seconds += np.diff([start, middle, self._clocks()], axis=0)
        figures = {
            "bytes": length,
            "bpp": 8 * length / _PIXELS,
            "messages": count,
            "exact": exact,
            "redrawn": redrawn,
        }
        for name, (whole, graphs) in zip(("embed", "extract"), seconds, strict=True):
            figures |= {f"{name} ms": 1000 * whole / count, f"{name} over graphs": whole / graphs}
        return figures

    def graphs(self) -> object:
        task = self._task()
        self._codec.latents(self._codec.sample(size=_SIZE, seed=0).pixels)
        seconds = {}
        for name, graph in graphs_of(task.model, task.recipe.architecture.side_step).items():
            feed = self._engine.inputs[name]
            tensors = [torch.from_numpy(feed[port]) for port in graph.inputs]
            calls = (
                partial(self._engine.run, name, feed),
                partial(torch.inference_mode()(graph.module), *tensors),
            )
            # In turns, so that both meet the same load on the machine.
            rounds = [[measure(call, 5, time.process_time).p50 for call in calls] for _ in range(5)]
            seconds[name] = np.median(rounds, axis=0)
        return {
            name: {"ms": 1000 * ours, "eager ms": 1000 * eager, "speed-up": eager / ours}
            for name, (ours, eager) in seconds.items()
        }

    def sizes(self) -> object:
        figures = {}
        for side, count in ((64, 200), (256, 10), (1024, 1)):
            message = self._rng.bytes(self._codec.capacity(size=(side, side)))
            start = time.process_time()
            carriers = [self._codec.embed(message, self._key) for _ in range(self._count(count))]
            files, middle = [carrier.to_bytes() for carrier in carriers], time.process_time()
            figures[f"{side}x{side}"] = {
                "bytes": len(message),
                "bpp": 8 * len(message) / side**2,
                "messages": len(files),
                "exact": sum(self._codec.extract(file, self._key) == message for file in files),
                "redrawn": sum(carrier.attempts > 1 for carrier in carriers),
                "embed seconds": (middle - start) / len(files),
                "extract seconds": (time.process_time() - middle) / len(files),
            }
        return figures

    def distribution(self) -> object:
        count, size = self._count(1000), _DISTRIBUTION_SIZE
        sent, files = send_zeros(self._codec, self._key, size, count)
        ordinary = [self._codec.sample(size=size).to_bytes() for _ in range(count)]
        recovered = (
            np.stack([self._codec.latents(file).ravel() for file in each]) for each in (files, ordinary)
        )
        reused, _ = send_zeros(self._codec, self._key, size, max(10, count // 10), reuse_keystream=True)
        return {
            "sent": against_normal(sent),
            "recovered": against_samples(*recovered),
            "reused keystream": against_normal(reused),
        }

    def grid(self) -> object:
        """Seeds 0 to 23 at 64x64, then 0 to 11 at 128x128."""
        rows = [
            np.hstack([self._codec.sample(size=(side, side), seed=seed).pixels for seed in seeds])
            for side in (64, 128)
            for seeds in np.arange(2 * 768 // side).reshape(2, -1).tolist()
        ]
        path = self._images / f"{self._codec.name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.vstack(rows)).save(path, optimize=True)
        return str(path)

    def _task(self) -> Task:
        return cast(Task, Checkpoint.load(self._codec.bundle.folder).task())

    def _count(self, full: int) -> int:
        return max(1, round(self._share * full))

    def _clocks(self) -> tuple[float, float]:
        return time.process_time(), self._engine.seconds


FIGURES = ("capacity", "graphs", "sizes", "distribution", "grid")


@click.command(help=__doc__)
@click.option("--model", "models", multiple=True, default=_MODELS, help="A name or a bundle.")
@click.option("--only", type=click.Choice(FIGURES), multiple=True)
@click.option("--images", type=click.Path(path_type=Path), default="docs/images", help="Where the grids go.")
@click.option("--share", default=1.0, help="Of the usual number of messages.")
def main(models: tuple[str, ...], only: tuple[str, ...], images: Path, share: float) -> None:
    torch.set_num_threads(1)
    for model in models:
        figures = Figures(model, images, share)
        for name in only or FIGURES:
            click.echo(json.dumps({"model": model, name: getattr(figures, name)()}))


if __name__ == "__main__":
    main()
