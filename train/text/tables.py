"""Fit the race code's CDF tables to a writer. They are part of the format: old texts need the old tables.

python -m stegokit.train.text.tables MODEL -o everyday.npz --tokens 300000
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from numpy.typing import NDArray

from stegokit.carriers.text.cdf_tables import BIN_BITS, POSITION_BITS, SCORE_STEP, START_PADDING, features
from stegokit.carriers.text.codec import TextCodec
from stegokit.carriers.text.sampler import TokenSampler
from stegokit.carriers.text.units import UnitSplitter
from stegokit.media.files import refuse_existing, write_file
from stegokit.registry import load

_SCORES_PER_BIT = 8
_CLASSES = 32
_DRAWS_PER_STEP = 16  # extra training samples, at no extra run of the model
_TEXT_TOKENS = 400
_HELD_OUT_ONE_IN = 6
_RIDGE = 8.0
_SWEEPS = 8
_MIN_DRAWS = 200


class Draws(NamedTuple):
    slots: NDArray[np.int64]  # feature hashes, a row for each draw
    bits: NDArray[np.float64]  # surprisal; 0 for a unit that did not race, whose distance is uniform
    held_out: NDArray[np.bool_]


def observe(sampler: TokenSampler, tokens: int) -> Iterator[tuple[tuple[int, ...], float]]:
    """The features and probability of units that the writer draws."""
    splitter, units = UnitSplitter(), list(START_PADDING)
    for _ in range(tokens):
        ids, probs = sampler.probs()
        picks = probs.cumsum().searchsorted(sampler.rng.random(_DRAWS_PER_STEP)).clip(max=len(ids) - 1)
        for pick in picks[::-1]:
            extends, added = splitter.peek(sampler.tokens.pieces[ids[pick]])
            context = units[-2 - extends : len(units) - extends]
            for number, hashes in enumerate(features(context + added)):
                yield hashes, 1.0 if number else float(probs[pick])
        extends, added = splitter.take(sampler.tokens.pieces[ids[picks[0]]])
        units[len(units) - extends :] = added
        sampler.append(int(ids[picks[0]]))


def fit_weights(slots: NDArray[np.int64], bits: NDArray[np.float64], size: int) -> NDArray[np.int8]:
    """Ridge regression of surprisal on the hashed features, one kind of feature at a time."""
    weights, errors, columns = np.zeros(size), bits.copy(), slots.T.copy()
    counts = [np.bincount(column, minlength=size) for column in columns]
    for _ in range(_SWEEPS):
        for column, count in zip(columns, counts, strict=True):
            change = (count > 0) * (np.bincount(column, errors, size) - _RIDGE * weights)
            change /= sum(counts) + _RIDGE
            weights += change
            errors -= change[columns].sum(0)
    return np.rint(weights * _SCORES_PER_BIT).clip(-127, 127).astype(np.int8)


def fit_edges(classes: NDArray[np.int64], distances: NDArray[np.float64]) -> NDArray[np.int64]:
    """The distance quantiles of each score class. A rare class borrows its neighbours' draws."""
    shares, rows = np.linspace(0, 1, 2**BIN_BITS + 1), []
    for index in range(_CLASSES):
        gaps = np.abs(classes - index)
        members = distances[gaps <= np.sort(gaps)[min(_MIN_DRAWS, len(gaps) - 1)]]
        edges = np.quantile(members, shares) * (2**POSITION_BITS - len(shares)) + np.arange(len(shares))
        rows.append([0, *edges[1:-1].astype(np.int64), 2**POSITION_BITS])
    return np.array(rows)


def fit_tables(draws: Draws, size: int) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
    """Fit the quantiles on held-out texts, so that they allow for the error of the scores."""
    slots, bits, held_out = draws.slots % size, draws.bits, draws.held_out
    scores = fit_weights(slots[~held_out], bits[~held_out], size)[slots[held_out]].sum(1, dtype=np.int64)
    clocks = np.random.default_rng(0).standard_exponential(len(scores))
    distances = -np.expm1(-clocks * 2 ** -bits[held_out])
    return fit_weights(slots, bits, size), fit_edges((scores // SCORE_STEP).clip(0, _CLASSES - 1), distances)


def collect(model: str, tokens: int) -> Draws:
    codec, texts = load(model, TextCodec, engine="cpu", threads=1), []
    for number in range(-(-tokens // _TEXT_TOKENS)):
        slots, probs = zip(*observe(codec.sampler(), _TEXT_TOKENS), strict=True)
        texts.append((np.array(slots), -np.log2(probs), np.full(len(probs), number % _HELD_OUT_ONE_IN == 0)))
    return Draws(*map(np.concatenate, zip(*texts, strict=True)))


@click.command()
@click.argument("model")
@click.option("--tokens", type=click.IntRange(2 * _TEXT_TOKENS), required=True, help="How much to write.")
@click.option("--slots", type=click.IntRange(1), default=2**19, show_default=True, help="How many weights.")
@click.option("--output", "-o", type=click.Path(path_type=Path), required=True)
def main(model: str, tokens: int, slots: int, output: Path) -> None:
    refuse_existing(output, overwrite=False)
    weights, edges = fit_tables(collect(model, tokens), slots)
    np.savez_compressed(file := io.BytesIO(), weights=weights, edges=edges)
    write_file(output, file.getvalue())


if __name__ == "__main__":
    main()
