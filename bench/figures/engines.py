"""The figures in docs/engines.md.

python -m stegokit.bench.figures.engines --data PHOTOS     # messages that cross engines; needs no GPU
python -m stegokit.bench.figures.engines --speed tensorrt  # beside eager PyTorch on the same GPU
"""

import math
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np

from stegokit.bench.cross_engines import OpenVinoEngine, RoundedFp16Engine, load_on
from stegokit.bench.exchange import fault_in_receiving, send
from stegokit.bench.graph_speed import time_graphs
from stegokit.bench.latency import measure
from stegokit.bench.sample import sample_cover
from stegokit.bench.speed import Workload
from stegokit.crypto.keys import Key
from stegokit.errors import CapacityError
from stegokit.media.pictures import Pixels
from stegokit.registry import load, model_names
from stegokit.runtime.engines import ENGINE_NAMES
from stegokit.runtime.precision import PRECISIONS, offered_precisions
from stegokit.train.images import read_images

_COVER_SIDE = 256
_TIMED_SIZE = (512, 512)


def count_crossings(model: str, photos: Sequence[Pixels], count: int) -> dict[tuple[str, str], int]:
    """Exact messages by sender and receiver, of `count` full ones under one key. A refusal is a loss."""
    independent = load_on(model, OpenVinoEngine)
    ours = [load(model, engine="cpu", threads=1)]
    if "fp16" in offered_precisions(independent.bundle):
        ours.append(load_on(model, RoundedFp16Engine))
    routes = [*((codec, [independent]) for codec in ours), (independent, ours)]
    exact = {(sender.engine.name, other.engine.name): 0 for sender, others in routes for other in others}
    key, rng = Key.generate(), np.random.default_rng(0)
    for photo in islice(cycle(photos), count):
        top, left = (rng.integers(side - _COVER_SIDE + 1) for side in photo.shape[:2])
        for sender, others in routes:
            try:
                sent = send(sender, key, photo[top : top + _COVER_SIDE, left : left + _COVER_SIDE], rng)
            except CapacityError as error:
                click.echo(f"{model} on {sender.engine.name}: {error}", err=True)
                continue
            for other in others:
                exact[sender.engine.name, other.engine.name] += fault_in_receiving(other, sent) is None
    return exact


def print_speed(model: str, engine: str, precision: str, device: str, calls: int) -> None:
    with load(model, engine=engine, precision=precision) as codec:
        click.echo(f"{model} on {codec.engine.name} at {precision}")
        whole = Workload(codec, sample_cover(_TIMED_SIZE))
        for operation, call in (("embed", whole.embed), ("extract", whole.extract)):
            latency = measure(call, calls)
            rate = whole.bits_per_second(latency) / 1e6
            click.echo(f"  whole {operation}: {1000 * latency.p50:.2f} ms, {rate:.3g} Mbit/s net")
        for speed in time_graphs(codec.bundle, codec.engine, device, calls):
            line = (
                f"  {speed.graph} {speed.shape}: {1000 * speed.engine:.3f} ms, "
                f"eager {1000 * speed.eager:.3f} ms, {speed.eager / speed.engine:.2f}x"
            )
            if codec.bundle.manifest.family == "clpstnet":
                pixels = speed.shape[0] * math.prod(speed.shape[2:])
                bits = 8 * len(whole.message) * pixels / math.prod(_TIMED_SIZE)
                line += f", {bits / speed.engine / 1e6:.3g} Mbit/s net through this graph alone"
            click.echo(line)


@click.command(help=__doc__)
@click.option("--model", "models", multiple=True, help="[default: all shipped]")
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Cover photographs.")
@click.option("--count", type=click.IntRange(1), default=200, help="Messages, or timed calls.")
@click.option("--speed", "engine", type=click.Choice(ENGINE_NAMES), help="The engine to time.")
@click.option("--precision", type=click.Choice(PRECISIONS), default="fp32")
@click.option("--device", default="cuda", help="Where PyTorch runs.")
def main(
    models: Sequence[str], data: Path | None, count: int, engine: str | None, precision: str, device: str
) -> None:
    if data is None and engine is None:
        raise click.UsageError("Give --data or --speed.")
    photos = [] if data is None else [pixels for _, pixels in read_images(data, min_side=_COVER_SIDE)]
    if data is not None and not photos:
        raise click.UsageError(f"{data} holds no photograph of {_COVER_SIDE}x{_COVER_SIDE} or more.")
    for model in models or model_names():
        if photos:
            for (sender, receiver), exact in count_crossings(model, photos, count).items():
                click.echo(f"{model}, {sender} to {receiver}: {exact} of {count}")
        if engine is not None:
            print_speed(model, engine, precision, device, count)


if __name__ == "__main__":
    main()
