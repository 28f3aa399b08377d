"""Statistical checks that latents are independent draws from N(0,1). Each gives p-values.

A check of many positions or pairs reports its smallest p-value times their number (Bonferroni correction).
In an array of latents, rows are pictures and columns are positions.
"""

from bisect import bisect_right

import numpy as np
from scipy import special, stats

from stegokit import GlowCodec, Key, load
from stegokit.arrays import Floats
from stegokit.bench.engines import RecordingEngine
from stegokit.crypto.compression import Payload

_PAIR_BLOCK = 1024  # positions correlated at once, to bound memory


class RepeatedNonceKey(Key):
    """A broken key, under which every message gets the same keystream. The checks must catch it."""

    def nonce(self, size: int) -> bytes:
        return bytes(size)


def send_zeros(codec: GlowCodec, key: Key, size: tuple[int, int], count: int) -> tuple[Floats, list[bytes]]:
    """Embed, `count` times, zeros that fill the picture once compressed. Return the latents and files."""
    capacity = codec.capacity(size=size)
    too_long = bisect_right(
        range(2 * capacity), capacity, key=lambda kb: len(Payload.of(bytes(1000 * kb)).data)
    )
    engine, latents, files = RecordingEngine(codec.engine), [], []
    sender = load(codec.bundle.folder, GlowCodec, engine=engine, threads=codec.threads)
    for _ in range(count):
        files.append(sender.embed(bytes(1000 * (too_long - 1)), key, size=size).to_bytes())
        latents.append(engine.inputs["inverse"]["latents"].ravel())
    return np.stack(latents), files


def against_normal(latents: Floats) -> dict[str, float]:
    pictures, positions = latents.shape
    levels = special.ndtr(latents)
    distance = _distances_from_uniform(levels).max()
    return {
        "overall": float(stats.kstwobign.sf(_distances_from_uniform(levels.ravel()) * levels.size**0.5)),
        "each position": _corrected(stats.kstwo.sf(distance, pictures), positions),
        "pairs of positions": _pairs(latents),
    }


def against_samples(latents: Floats, ordinary: Floats) -> dict[str, float]:
    """Two-sample tests on equally many pictures, for latents that rounding has left not exactly normal."""
    # Latents of one picture share its contrast, so the overall check counts pictures, not latents.
    summaries = (np.mean, np.var, stats.kurtosis)
    overall = min(stats.ks_2samp(each(latents, 1), each(ordinary, 1)).pvalue for each in summaries)
    from_first = np.argsort(np.concatenate([latents, ordinary]), axis=0) < len(latents)
    worst = np.abs(np.cumsum(2 * from_first.view(np.int8) - 1, axis=0, dtype=np.int32)).max(0).argmax()
    position = stats.ks_2samp(latents[:, worst], ordinary[:, worst]).pvalue
    return {
        "overall": _corrected(overall, len(summaries)),
        "each position": _corrected(position, latents.shape[1]),
        "pairs of positions": _pairs(latents),
    }


def _distances_from_uniform(levels: Floats) -> Floats:
    """The Kolmogorov-Smirnov statistic along the first axis."""
    count = len(levels)
    gaps = np.sort(levels.T).astype(np.float64) - (np.arange(count) + 0.5) / count
    distances: Floats = np.abs(gaps).max(-1) + 0.5 / count
    return distances


def _pairs(latents: Floats) -> float:
    pictures, positions = latents.shape
    columns = (latents - latents.mean(0)).T.copy()
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    strongest = 0.0
    for start in range(0, positions, _PAIR_BLOCK):
        correlations = columns[start : start + _PAIR_BLOCK] @ columns[start:].T
        np.fill_diagonal(correlations, 0)
        strongest = max(strongest, float(np.abs(correlations).max()))
    # The square of the correlation of independent normals follows this beta distribution.
    return _corrected(stats.beta.sf(strongest**2, 0.5, pictures / 2 - 1), positions * (positions - 1) // 2)


def _corrected(least: float, tests: int) -> float:
    return min(1.0, float(least) * tests)
