"""Statistical checks that latents are independent draws from N(0,1). Each gives p-values.

A check that looks at many positions or pairs reports its smallest p-value times their number (Bonferroni),
so every value is small only by real fault or by chance of that size. Rows are pictures, columns positions.
"""

from bisect import bisect_right
from contextlib import ExitStack
from unittest import mock

import numpy as np
from scipy import special, stats

from stegokit.arrays import Floats
from stegokit.bench.watched_engine import WatchedEngine
from stegokit.carriers.glow.codec import CARRIER, GlowCodec
from stegokit.carriers.glow.settings import Size
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import Frame
from stegokit.crypto.keys import Key

_PAIR_BLOCK = 1024


def send_zeros(
    codec: GlowCodec, key: Key, size: Size, count: int, *, reuse_keystream: bool = False
) -> tuple[Floats, list[bytes]]:
    """Embed one all-zero message `count` times. Returns the latents that were sent, and the files.

    The message is long enough to fill the picture once compressed. `reuse_keystream` breaks the mapping on
    purpose, by repeating one nonce.
    """
    capacity = codec.capacity(size=size)
    kilobytes = bisect_right(
        range(2 * capacity), capacity, key=lambda n: len(Payload.of(bytes(1000 * n)).data)
    )
    message, engine = bytes(1000 * (kilobytes - 1)), WatchedEngine(codec.engine)
    latents, files = [], []
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(codec, "_engine", engine))
        if reuse_keystream:
            frame = Frame.fresh(key, CARRIER, Payload.of(message))
            stack.enter_context(mock.patch.object(Frame, "fresh", return_value=frame))
        for _ in range(count):
            files.append(codec.embed(message, key, size=size).to_bytes())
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
    """Whether two sets of as many pictures' latents are alike. Rounding leaves neither exactly normal."""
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
