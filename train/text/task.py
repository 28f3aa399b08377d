"""Training the sentence VAE: reconstruction plus KL, guarded against posterior collapse."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from stegokit.carriers.text.units import SENTENCE_ENDS
from stegokit.carriers.text.vocabulary import LINE_END, Vocabulary, tokenise
from stegokit.errors import InputError
from stegokit.train.task import Batch, Loss, Task
from stegokit.train.text.batches import PADDING, Lines, Rows
from stegokit.train.text.corpus import SENTENCE_BREAK, hold_out, read_lines
from stegokit.train.text.model import TextVae
from stegokit.train.text.recipe import TextRecipe
from stegokit.train.text.vocabulary import choose_words

_GROUPS = 4  # groups of equal-length lines in a batch
_RANDOM_NEGATIVES = 0.02  # the share of the vocabulary added to each sampled softmax at random
_BERT_LEARNING_RATE = 2e-5
_SCORING_BATCH = 64


class TextTask(Task):
    model: TextVae
    recipe: TextRecipe

    def __init__(self, recipe: TextRecipe) -> None:
        super().__init__(recipe)
        self.model = TextVae(recipe)
        self.topics = nn.Linear(recipe.latent, recipe.words)
        self._epoch: tuple[int, list[Rows]] = (-1, [])

    def load_data(self, source: Path) -> None:
        longest = self.recipe.longest_line
        lines = []
        for line in read_lines(source, self.recipe.column):
            if len(line) <= longest or len(tokenise(line)) <= longest:
                lines.append(line)
            else:
                lines += [part for part in SENTENCE_BREAK.split(line) if len(tokenise(part)) <= longest]
        self.train_lines, self.validation_lines = hold_out(list(dict.fromkeys(lines)))

    @torch.no_grad()
    def initialise(self) -> None:
        words, phrases = choose_words(self.train_lines, self.recipe.words)
        if not set(SENTENCE_ENDS).intersection(words):
            raise InputError("The training text has no full stops, so no sentence could end.")
        pieces, cased = self.model.encoder.load_pretrained(self.train_lines)
        vocabulary = Vocabulary(
            words=tuple(words), phrases=tuple(phrases), pieces=tuple(pieces), cased_pieces=cased
        )
        self.model.store_vocabulary(vocabulary)
        self.model.decoder.bias.copy_(self._frequencies.log())
        self.topics.bias.copy_(self._frequencies.log())
        self.topics.weight.mul_(0.1)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.model.read_vocabulary()

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self.train_lines, self.vocabulary)

    @cached_property
    def _frequencies(self) -> Tensor:
        counts = np.bincount(self._lines.words, minlength=self.recipe.words) + 0.1
        return torch.from_numpy(counts / counts.sum()).float().to(self.device)

    @cached_property
    def _feature_cache(self) -> Tensor:
        return torch.full((len(self.train_lines), self.recipe.encoder.width), math.nan)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        bert = [each for each in self.model.encoder.bert.parameters() if each.requires_grad]
        excluded = set(self.model.encoder.bert.parameters())
        rest = [each for each in self.parameters() if each not in excluded]
        groups: list[dict[str, Any]] = [
            {"params": [each for each in rest if each.ndim == 2], "weight_decay": self.recipe.weight_decay},
            {"params": [each for each in rest if each.ndim != 2]},
            {"params": bert, "lr": _BERT_LEARNING_RATE},
        ]
        rate = self.recipe.learning_rate
        return [torch.optim.AdamW(groups, rate, (0.9, 0.995), weight_decay=0, fused=True)]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        world = PartialState()
        first = (step * world.num_processes + world.process_index) * _GROUPS
        batch = {}
        for number in range(_GROUPS):
            rows = self._group(first + number)
            batch[f"targets{number}"] = self._lines.targets(rows)
            frozen = self.recipe.encoder.frozen
            batch[f"source{number}"] = self._cached_features(rows) if frozen else self._lines.pieces(rows)
        return batch

    def _group(self, index: int) -> Rows:
        """The group at `index`, counting on through the epochs."""
        epoch, groups = self._epoch
        while not groups or epoch != index // len(groups):
            epoch = index // len(groups) if groups else 0
            size = max(1, self.recipe.batch_size // _GROUPS)
            groups = self._lines.groups(size, np.random.default_rng([self.recipe.seed, epoch]))
            self._epoch = epoch, groups
        return groups[index % len(groups)]

    @torch.no_grad()
    def _cached_features(self, rows: Rows) -> Tensor:
        cache, index = self._feature_cache, torch.from_numpy(rows)
        if cache[index, 0].isnan().any():
            cache[index] = self._features(self._lines.pieces(rows)).float().cpu()
        return cache[index]

    def _features(self, pieces: Tensor) -> Tensor:
        pieces = pieces.to(self.device)
        return self.model.encoder.features(pieces.clamp(min=0), pieces != PADDING)

    def forward(self, batch: Batch, step: int) -> Loss:
        recipe = self.recipe
        targets = [batch[f"targets{number}"] for number in range(_GROUPS)]
        sources = [batch[f"source{number}"] for number in range(_GROUPS)]
        features = torch.cat(sources if recipe.encoder.frozen else [self._features(each) for each in sources])
        mean, log_variance = self.model.encoder.posterior(features)
        latent, kl = _reparameterise(mean, log_variance)
        latents = latent.split([len(group) for group in targets])
        queries = torch.cat([self._queries(*group) for group in zip(targets, latents, strict=True)])
        words = torch.cat([group.flatten() for group in targets])
        lengths = torch.cat([group.new_full(group.shape[:1], group.shape[1]) for group in targets])
        reconstruction, topic = self._sampled_losses(queries, words, latent, lengths)
        excess = (kl.mean(0) - recipe.free_nats / recipe.latent).relu().sum()
        covariance = 2 * (mean.T @ mean / len(mean)).triu(1).square().sum()
        regularisers = len(latent) * (recipe.kl_weight * excess + recipe.overlap_weight * covariance)
        total = reconstruction + recipe.topic_weight * topic + regularisers
        # Divide by a constant, so that words in batches of short lines get no extra weight.
        mean_batch_words = recipe.batch_size * len(self._lines.words) / len(self.train_lines)
        metrics = {"sampled_nats": reconstruction / len(words), "kl": kl.sum(1).mean()}
        return Loss(total / mean_batch_words, metrics)

    def _queries(self, targets: Tensor, latent: Tensor) -> Tensor:
        # LINE_END is also the start token, so rolling the targets gives the inputs.
        queries: Tensor = self.model.decoder(targets.roll(1, 1), latent)
        return queries.flatten(0, 1)

    def _sampled_losses(
        self, queries: Tensor, words: Tensor, latent: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Reconstruction and topic losses by sampled softmax, with the log-Q correction."""
        decoder, common = self.model.decoder, self.recipe.common_words
        chosen = torch.rand_like(self._frequencies) < _RANDOM_NEGATIVES
        chosen[words] = chosen[:common] = True
        inclusion = 1 - (1 - _RANDOM_NEGATIVES) * (-len(words) * self._frequencies).exp()
        inclusion[:common] = 1
        columns, labels = chosen.nonzero()[:, 0], (chosen.cumsum(0) - 1)[words]
        correction = inclusion[columns].log()
        logits = linear(queries, decoder.words(columns), decoder.bias[columns] - correction)
        reconstruction = cross_entropy(logits, labels, reduction="sum")

        plain = common // 2
        topics = linear(latent, self.topics.weight[columns], self.topics.bias[columns] - correction)
        is_topic = words >= plain
        lines = torch.repeat_interleave(lengths)[is_topic]
        return reconstruction, -topics[:, plain:].log_softmax(1)[lines, labels[is_topic] - plain].sum()

    @torch.no_grad()
    def score(self, text: list[str]) -> dict[str, float]:
        """Nats of reconstruction and of KL, and the count of words, marks and line ends."""
        lines, generator = Lines(text, self.vocabulary), torch.Generator().manual_seed(0)
        totals = {"reconstruction": 0.0, "kl": 0.0, "tokens": float(len(lines.words))}
        for rows in lines.groups(_SCORING_BATCH, np.random.default_rng(0)):
            targets = lines.targets(rows).to(self.device)
            posterior = self.model.encoder.posterior(self._features(lines.pieces(rows)))
            latent, kl = _reparameterise(*posterior, generator)
            logits = self.model.decoder.logits(self._queries(targets, latent))
            totals["reconstruction"] += cross_entropy(logits, targets.flatten(), reduction="sum").item()
            totals["kl"] += kl.sum().item()
        return totals

    def validate(self) -> dict[str, float]:
        totals = self.score(self.validation_lines)
        return {
            "perplexity": math.exp((totals["reconstruction"] + totals["kl"]) / totals["tokens"]),
            "kl": totals["kl"] / len(self.validation_lines),
        }

    def samples(self) -> dict[str, Tensor | str]:
        decoder, known = self.model.decoder, len(self.vocabulary.words)
        latent = torch.randn(8, self.recipe.latent, device=self.device)
        words = torch.full((len(latent), 1), LINE_END, device=self.device)
        for _ in range(self.recipe.longest_line):
            logits = decoder.logits(decoder(words, latent)[:, -1])[:, :known]
            words = torch.cat([words, logits.softmax(1).multinomial(1)], 1)
        rows = [[*row[1:], LINE_END] for row in words.tolist()]
        return {"samples": "\n\n".join(self.vocabulary.sentence(row[: row.index(LINE_END)]) for row in rows)}


def _reparameterise(
    mean: Tensor, log_variance: Tensor, generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    """A sample of the posterior, and each dimension's KL from the prior."""
    noise = torch.randn(mean.shape, generator=generator).to(mean.device)
    kl = (mean.square() + log_variance.exp() - log_variance - 1) / 2
    return mean + noise * (log_variance / 2).exp(), kl
