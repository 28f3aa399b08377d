"""How a writer's text reads: perplexity, surprisal, and how far `like` steers it."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from stegokit.carriers.text.causal import CausalCodec
from stegokit.carriers.text.frame import Payload
from stegokit.carriers.text.race_encoder import RaceEncoder
from stegokit.carriers.text.sampler import TokenSampler, with_retries
from stegokit.carriers.text.vae import VaeCodec
from stegokit.carriers.text.vocabulary import tokenise
from stegokit.crypto.keys import Key
from stegokit.train.text.corpus import SENTENCE_BREAK
from stegokit.train.text.task import TextTask

_LETTERS = 70  # printable ASCII without capitals, and the end of a word
_JUDGE = "sentence-transformers/all-MiniLM-L6-v2"


def perplexity(task: TextTask, lines: list[str]) -> dict[str, float]:
    """Over words, marks and line ends, KL included. An unknown word also pays for its spelling."""
    totals = task.score(lines)
    nats = totals["reconstruction"] + totals["kl"]
    unknown = [word for line in lines for word in tokenise(line.lower()) if word not in task.vocabulary.ids]
    spelling = sum(len(word) + 1 for word in unknown) * math.log(_LETTERS)
    return {
        "perplexity": math.exp((nats + spelling) / totals["tokens"]),
        "without spelling": math.exp(nats / totals["tokens"]),
        "unknown share": len(unknown) / totals["tokens"],
        "KL a line": totals["kl"] / len(lines),
    }


def excess_surprisal(codec: VaeCodec | CausalCodec, key: Key, message: bytes, words: int) -> dict[str, float]:
    """Bits a word of race texts less those of ordinary samples as long, with its standard error."""
    payload, lengths = Payload(message, key), []

    def race(sampler: TokenSampler) -> None:
        lengths.append(len(RaceEncoder(sampler, payload, codec.settings.tables).write().split()))

    def ordinary(sampler: TokenSampler) -> None:
        sampler.sample_text(sum(lengths) // len(lengths))

    def rate(write: Callable[[TokenSampler], None]) -> tuple[float, float]:
        def bits_and_words() -> tuple[float, int]:
            write(sampler := codec.sampler())
            return sampler.surprisal, len(sampler.text.split())

        texts: list[tuple[float, int]] = []
        while len(texts) < 2 or sum(count for _, count in texts) < words:
            texts.append(with_retries(bits_and_words))
        bits, counts = np.array(texts).T
        mean = bits.sum() / counts.sum()
        return mean, (bits - mean * counts).std(ddof=1) * len(texts) ** 0.5 / counts.sum()

    (carrying, first_error), (plain, second_error) = rate(race), rate(ordinary)
    error = math.hypot(first_error, second_error)
    return {"race": carrying, "ordinary": plain, "excess": carrying - plain, "standard_error": error}


def steering(codec: VaeCodec, key: Key, sentences: Sequence[str], message: bytes) -> dict[str, float]:
    """Cosine similarity of a text's sentences to the one it should be like, judged by an unrelated model."""
    tokeniser, judge = AutoTokenizer.from_pretrained(_JUDGE), AutoModel.from_pretrained(_JUDGE).eval()

    @torch.no_grad()
    def meanings(lines: Sequence[str]) -> torch.Tensor:
        inputs = tokeniser(list(lines), padding=True, truncation=True, return_tensors="pt")
        pooled = (judge(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(pooled)

    def written(like: str | None) -> torch.Tensor:
        return meanings(SENTENCE_BREAK.split(codec.embed(message, key, like=like).text)).mean(0)

    goals = meanings(sentences)
    steered = torch.stack([written(sentence) for sentence in sentences]) @ goals.T
    free = (torch.stack([written(None) for _ in sentences]) * goals).sum(1)
    beaten = (steered.diag()[None] > steered).sum() / (len(sentences) * (len(sentences) - 1))
    return {
        "with like": steered.diag().mean().item(),
        "without": free.mean().item(),
        "standard error": (steered.diag() - free).std().item() / len(sentences) ** 0.5,
        "closer than another sentence's text": beaten.item(),
    }
