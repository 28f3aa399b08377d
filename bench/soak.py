"""Mixed round trips on many threads that share each codec: `python -m stegokit.bench.soak`."""

import re
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from stegokit.bench.exchange import usual_suffix
from stegokit.bench.sample import sample_cover
from stegokit.crypto.keys import Key
from stegokit.parallel import in_threads, slices
from stegokit.registry import load

# By model: its share of the trips, which favours the quick ones, its longest message, and its cover's side.
_MIX = {
    "clpstnet": (0.75, 3000, 96),
    "clpstnet-robust": (0.03, 32, 256),
    "glow-flowers": (0.05, 1000, None),
    "glow-terrain": (0.05, 1000, None),
    "text-vae": (0.12, 8, None),
}


@dataclass(frozen=True)
class Soak:
    wrong: int
    resident_mb: list[int]  # after each round, on Linux


def soak(trips: int, threads: int, rounds: int) -> Soak:
    """Any error ends the run."""
    key, photo, shares = Key.generate(), sample_cover((600, 400)), [share for share, _, _ in _MIX.values()]
    codecs = {name: load(name, threads=1) for name in _MIX}

    def is_wrong(number: int) -> bool:
        rng = np.random.default_rng(number)
        name = str(rng.choice(list(_MIX), p=shares))
        (_, longest, side), codec = _MIX[name], codecs[name]
        top, left, wider = rng.integers(100, size=3)
        where = {"cover": photo[top : top + side, left : left + side + wider]} if side else {}
        message = rng.bytes(int(rng.integers(longest + 1)))
        file = codec.embed_with(message, key, where).to_bytes(usual_suffix(codec))
        return bool(codec.extract(file, key) != message)

    wrong, resident, status = 0, [], Path("/proc/self/status")
    for part in slices(trips, -(-trips // rounds)):
        wrong += sum(in_threads(is_wrong, range(trips)[part], threads))
        if status.exists():
            resident += [
                int(size) * 1024 // 10**6 for size in re.findall(r"VmRSS:\s*(\d+)", status.read_text())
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
