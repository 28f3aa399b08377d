"""The figures in docs/text.md, on one thread.

python -m stegokit.bench.figures.text --data DIR [--model BUNDLE] [--only NAME]...
"""

import json
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import click
import numpy as np

from stegokit.api import extract_text
from stegokit.bench.text_quality import excess_surprisal, perplexity, steering
from stegokit.bench.text_yardstick import text_yardstick
from stegokit.carriers.text.vae import CODERS, VaeCodec
from stegokit.crypto.keys import Key
from stegokit.errors import StegoError
from stegokit.registry import load
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.text.corpus import SENTENCE_BREAK, read_lines

_MESSAGE_BYTES = 128
_ROUNDS, _TEXTS_A_ROUND = 20, 3
_DOMAINS = ("everyday", "social-reddit", "social-tweets", "news-wikinews", "news-wikipedia", "reviews-imdb")


class Figures:
    def __init__(self, model: str, data: Path, words: int) -> None:
        self.codec: Any = load(model, engine="cpu", threads=1)
        self._data, self._words = data, words
        self.is_vae = isinstance(self.codec, VaeCodec)
        self._rng = np.random.default_rng(0)
        self._key = Key(self._rng.bytes(32))
        cast(Any, self.codec).embed(b"", self._key)  # loads the graph

    @cached_property
    def _task(self) -> Any:
        return Checkpoint.load(self.codec.bundle.folder).task()

    def _trips(self, count: int, size: int, **options: Any) -> tuple[list[str], float, float]:
        """Texts, and the mean processor seconds to embed and to extract one."""
        messages = [self._rng.bytes(size) for _ in range(count)]
        start = time.process_time()
        texts = [self.codec.embed(message, self._key, **options).text for message in messages]
        middle = time.process_time()
        if [self.codec.extract(text, self._key) for text in texts] != messages:
            raise click.ClickException("Wrong bytes came back.")
        return texts, (middle - start) / count, (time.process_time() - middle) / count

    def _coder(self, **options: Any) -> dict[str, float]:
        # Memory speed drifts on a shared machine, so the yardstick is timed all through the run.
        texts, timings = [], []
        for _ in range(_ROUNDS):
            written, *seconds = self._trips(_TEXTS_A_ROUND, _MESSAGE_BYTES, **options)
            texts += written
            timings.append([*seconds, text_yardstick(1, clock=time.process_time)])
        (embed, extract, yardstick), bits = np.mean(timings, axis=0), 8 * _MESSAGE_BYTES
        figures = {
            "net bits a word": bits * len(texts) / sum(len(text.split()) for text in texts),
            "embed seconds": embed,
            "embed bit/s": bits / embed,
            "extract bit/s": bits / extract,
            "yardstick bit/s": yardstick,
            "embed over yardstick": bits / embed / yardstick,
            "extract over yardstick": bits / extract / yardstick,
        }
        if self.is_vae:
            sentences = [sentence for text in texts[:20] for sentence in SENTENCE_BREAK.split(text)]
            figures["perplexity"] = perplexity(self._task, sentences)["perplexity"]
        return figures

    def coders(self) -> object:
        if not self.is_vae:
            return {"race": self._coder()}
        figures = {coder: self._coder(coder=coder) for coder in CODERS}
        return figures | {"race, min_p=0": self._coder(min_p=0)}

    def recovery(self) -> object:
        """Sizes from 0 to 1,000 bytes, evenly spread in their logarithm."""
        sizes, exact = np.geomspace(1, 1001, 1000 if self.is_vae else 50).round().astype(int) - 1, 0
        for message in map(self._rng.bytes, sizes):
            try:
                exact += extract_text(self.codec.embed(message, self._key).to_bytes(), self._key) == message
            except StegoError as error:
                click.echo(f"{len(message)} bytes: {error}", err=True)
        return {"exact": exact, "messages": len(sizes)}

    def surprisal(self) -> object:
        return excess_surprisal(self.codec, self._key, self._rng.bytes(_MESSAGE_BYTES), self._words)

    def hi(self) -> object:
        counts = [
            len(self.codec.embed(b"hi", self._key).text.split()) for _ in range(300 if self.is_vae else 10)
        ]
        return {"mean words": np.mean(counts), "most": max(counts)}

    def growth(self) -> object:
        return {f"{size} bytes": self._trips(10_000 // size, size)[1:] for size in (1000, 10_000)}

    def perplexity(self) -> object:
        return {name: perplexity(self._task, self._test_lines(name)) for name in _DOMAINS}

    def like(self) -> object:
        return steering(self.codec, self._key, self._test_lines("everyday")[:100], self._rng.bytes(16))

    def _test_lines(self, name: str) -> list[str]:
        return read_lines(self._data / f"{name}-test.txt.gz")


_ANY_WRITER = ("coders", "recovery", "surprisal", "hi")
_VAE = (*_ANY_WRITER, "growth", "perplexity", "like")


@click.command()
@click.option("--data", type=click.Path(path_type=Path), required=True, help="Holds NAME-test.txt.gz.")
@click.option("--model", default="text-vae", show_default=True, help="A VAE or a causal bundle.")
@click.option("--only", type=click.Choice(_VAE), multiple=True)
@click.option("--words", default=50_000, show_default=True, help="Of each kind, for the surprisal.")
def main(data: Path, model: str, only: tuple[str, ...], words: int) -> None:
    figures = Figures(model, data, words)
    offered = _VAE if figures.is_vae else _ANY_WRITER
    for name in (name for name in offered if name in only or not only):
        measure: Callable[[], object] = getattr(figures, name)
        click.echo(json.dumps({name: measure()}, indent=1))


if __name__ == "__main__":
    main()
