"""How a writer's text reads: perplexity, surprisal, and how far `like` steers it."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from stegokit import CausalCodec, Key, ModelError, VaeCodec
from stegokit.carriers.text.beam_encoder import BeamEncoder
from stegokit.carriers.text.frame import Payload
from stegokit.carriers.text.race_encoder import RaceEncoder
from stegokit.carriers.text.sampler import TokenSampler, with_retries
from stegokit.carriers.text.vocabulary import tokenise
from stegokit.train.text.corpus import SENTENCE_BREAK
from stegokit.train.text.task import TextTask

JUDGED_TOKENS = 256  # of each text
_LETTERS = 70  # for spelling an unknown word: printable ASCII without capitals, and the end of a word
_SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def perplexity(task: TextTask, lines: list[str]) -> dict[str, float]:
    """Over words, marks and line ends, KL included. An unknown word also pays for its spelling."""
    totals = task.score(lines)
    nats = totals["reconstruction"] + totals["kl"]
    unknown = [word for line in lines for word in tokenise(line.lower()) if word not in task.vocabulary.ids]
    spelling = sum(len(word) + 1 for word in unknown) * math.log(_LETTERS)
    return {
        "own_perplexity": math.exp((nats + spelling) / totals["tokens"]),
        "without_spelling": math.exp(nats / totals["tokens"]),
        "unknown_share": len(unknown) / totals["tokens"],
    }


def excess_surprisal(codec: VaeCodec | CausalCodec, key: Key, message: bytes, words: int) -> dict[str, float]:
    """Surprisal, in bits a word, of race-coded texts minus that of ordinary samples of the same length."""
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


def rate_and_surprisal(
    codec: VaeCodec | CausalCodec,
    key: Key,
    messages: Sequence[bytes],
    min_p: float | None,
    fluency: float | None,
) -> dict[str, float]:
    """By the beam coder if `fluency` is given, or else the race."""

    def write(message: bytes) -> TokenSampler:
        sampler, payload = codec.sampler(min_p=min_p), Payload(message, key, compress=False)
        if fluency is not None:
            return BeamEncoder(sampler, payload, codec.settings.tables, fluency).write()
        RaceEncoder(sampler, payload, codec.settings.tables).write()
        return sampler

    started = time.process_time()
    written = [with_retries(partial(write, message)) for message in messages]
    seconds, words = time.process_time() - started, sum(len(each.text.split()) for each in written)
    return {
        "bits_a_word": 8 * sum(map(len, messages)) / words,
        "surprisal": sum(each.surprisal for each in written) / words,
        "seconds": seconds / len(messages),
    }


def steering(codec: VaeCodec, key: Key, sentences: Sequence[str], message: bytes) -> dict[str, float]:
    """Cosine similarity of a text's sentences to the one it should be like, judged by an unrelated model."""
    tokeniser, judge = (
        AutoTokenizer.from_pretrained(_SENTENCE_MODEL),
        AutoModel.from_pretrained(_SENTENCE_MODEL).eval(),
    )

    @torch.no_grad()
    def embeddings(lines: Sequence[str]) -> torch.Tensor:
        inputs = tokeniser(list(lines), padding=True, truncation=True, return_tensors="pt")
        pooled = (judge(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(pooled)

    def written(like: str | None) -> torch.Tensor:
        return embeddings(SENTENCE_BREAK.split(codec.embed(message, key, like=like).text)).mean(0)

    goals = embeddings(sentences)
    steered = torch.stack([written(sentence) for sentence in sentences]) @ goals.T
    free = (torch.stack([written(None) for _ in sentences]) * goals).sum(1)
    beaten = (steered.diag()[None] > steered).sum() / (len(sentences) * (len(sentences) - 1))
    return {
        "with_like": steered.diag().mean().item(),
        "without_like": free.mean().item(),
        "standard_error": (steered.diag() - free).std().item() / len(sentences) ** 0.5,
        "closer_than_another_text": beaten.item(),
    }


@torch.no_grad()
def judged_perplexity(name: str | None, groups: Sequence[Sequence[str]]) -> list[float | None]:
    """Each group of texts' perplexity under an unrelated causal model."""
    if name is None:
        return [None] * len(groups)
    try:
        tokeniser = AutoTokenizer.from_pretrained(name)
        model = AutoModelForCausalLM.from_pretrained(name, use_safetensors=True).eval()
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot load the judge, {name}: name another, or give --no-judge. {error}"
        ) from error
    scores: list[float | None] = []
    for texts in groups:
        encoded = tokeniser(list(texts), add_special_tokens=False, truncation=True, max_length=JUDGED_TOKENS)
        batches = [torch.tensor([[tokeniser.eos_token_id, *tokens]]) for tokens in encoded.input_ids]
        nats = [cross_entropy(model(batch).logits[0, :-1], batch[0, 1:]).item() for batch in batches]
        scores.append(math.exp(np.average(nats, weights=[batch.numel() - 1 for batch in batches])))
    return scores
