"""Mixed round trips on many threads that share each codec: `python -m stegokit.bench.soak`."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import numpy as np

from stegokit import Codec, Key
from stegokit.bench.sample import sample_cover
from stegokit.bench.speed.timing import measure
from stegokit.bench.workload import Workload, full_length, usual_options
from stegokit.parallel import in_threads, slices
from stegokit.registry import load, model_names


@dataclass(frozen=True)
class Soak:
    wrong: int
    resident_mb: list[int]  # after each round, on Linux


def soak(trips: int, threads: int, rounds: int) -> Soak:
    """After two trips each, the installed models share the time equally. Any error ends the run."""
    key, photo = Key.generate(), sample_cover((600, 400))
    codecs = [load(name, threads=1) for name in model_names()]

    def is_wrong(codec: Codec, rng: np.random.Generator) -> bool:
        side, (top, left, wider) = 256 if codec.spec.is_robust else 96, rng.integers(100, size=3)
        options = usual_options(codec, photo[top : top + side, left : left + side + wider], (128, 128))
        longest = 8 if codec.spec.reads == "text" else full_length(codec, options) // 2
        work = Workload(codec, options, rng.bytes(int(rng.integers(longest + 1))), key)
        return codec.extract(work.file, key) != work.message

    speeds = np.array(
        [1 / measure(partial(is_wrong, each, np.random.default_rng(0)), 1).p50 for each in codecs]
    )
    turns = [*range(len(codecs))] * 2 + [
        *np.random.default_rng(0).choice(len(codecs), trips, p=speeds / speeds.sum())
    ]
    wrong, resident, status = 0, [], Path("/proc/self/status")
    for part in slices(trips, -(-trips // rounds)):
        numbers = range(trips)[part]
        wrong += sum(
            in_threads(lambda n: is_wrong(codecs[turns[n]], np.random.default_rng(n)), numbers, threads)
        )
        if status.exists():
            resident += [
                int(kib) * 1024 // 10**6 for kib in re.findall(r"VmRSS:\s*(\d+)", status.read_text())
            ]
    return Soak(wrong, resident)


@click.command(help=__doc__)
@click.option("--trips", type=click.IntRange(1), default=10_000, show_default=True)
@click.option("--threads", type=click.IntRange(1), default=8, show_default=True)
def main(trips: int, threads: int) -> None:
    click.echo(result := soak(trips, threads, rounds=10))
    raise SystemExit(result.wrong > 0)


if __name__ == "__main__":
    main()
