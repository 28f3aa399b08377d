"""A text writer: perplexity, its own and a judge's, bits a word, excess surprisal, and a classifier."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import cast

import numpy as np
import torch
from scipy.special import log_softmax
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM, AutoTokenizer

from stegokit.bench.evaluation.report import Section
from stegokit.bench.evaluation.study import TRIAL_METHOD, Study, progress, spread_over, verdicts
from stegokit.bench.steganalysis.trial import Trial
from stegokit.bench.steganalysis.words import WordClassifier
from stegokit.bench.tables import Row
from stegokit.bench.text_quality import excess_surprisal, perplexity
from stegokit.carriers.text.kv_cache import KvCache
from stegokit.carriers.text.vae import CODERS, VaeCodec
from stegokit.errors import InputError, ModelError
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.images import Skipped
from stegokit.train.text.corpus import holds_text, is_test_split, read_lines
from stegokit.train.text.task import TextTask

_MESSAGE_BYTES = 128
_DETECTED_BYTES = 32
_SURPRISAL_WORDS = 50_000
_JUDGED_TOKENS = 256  # of each text
_NARROW = 0.3  # the min_p of the control, for a writer with no greedy coder


class TextStudy(Study):
    def load(self, data: Path) -> int:
        """A folder that has test splits is judged on those alone."""
        self._is_vae, self._lines = isinstance(self.codec, VaeCodec), dict[str, list[str]]()
        files = {path.relative_to(data): path for path in sorted(data.rglob("*")) if path.is_file()}
        files = files if data.is_dir() else {Path(data.name): data}
        for name in [name for name in files if is_test_split(name)] or files:
            try:
                if not holds_text(name):
                    raise InputError("Its extension is not a text's.")
                self._lines[name.as_posix()] = read_lines(files[name])
            except InputError as error:
                reason = str(error).replace(str(files[name]), name.name)
                self.skipped.append(Skipped(PurePosixPath(name), reason))
        return len(self._lines)

    def quality(self) -> Iterator[Section]:
        count = self.options.samples or (20 if self._is_vae else 4)
        coders = CODERS if self._is_vae else CODERS[:1]
        texts = {coder: self._carriers(count, _MESSAGE_BYTES, coder=coder) for coder in coders}
        words = {coder: sum(len(text.split()) for text in each) / count for coder, each in texts.items()}
        texts["ordinary"] = [self.codec.sample(round(words["race"])) for _ in range(count)]
        data = {name: [" ".join(spread_over(lines, 50))] for name, lines in self._lines.items()}
        judged = _judge(self.options.judge, [*texts.values(), *data.values()])
        yield Section(
            "coders",
            "Capacity and fluency",
            f"{count} texts of each kind, carrying {_MESSAGE_BYTES} bytes. The judge's perplexity is for a "
            f"token, over the first {_JUDGED_TOKENS} of each text. Judge: {self.options.judge or 'none'}.",
            [
                {
                    "text": kind,
                    "bits_a_word": 8 * _MESSAGE_BYTES / words[kind] if kind in words else None,
                    "judged_perplexity": score,
                }
                for kind, score in zip(texts, judged, strict=False)
            ],
        )
        yield Section(
            "perplexity",
            "Perplexity on the data",
            "A VAE's own is over words, marks and line ends, with KL and the spelling of unknown words. "
            "A causal model's own, and the judge's, are for a token of some of the lines run together.",
            [
                {"file": name, "own_perplexity": own, "judged_perplexity": score}
                for name, own, score in zip(data, self._own(data), judged[len(texts) :], strict=True)
            ],
        )
        total = (
            _SURPRISAL_WORDS if self._is_vae and not self.options.samples else round(count * words["race"])
        )
        yield Section(
            "surprisal",
            "Excess surprisal",
            f"Bits a word under the writer itself, over {total:,} words of each kind, with one key and one "
            "message. An exact sampler's excess is zero, within two or three standard errors.",
            [excess_surprisal(self.codec, self.key, self.rng.bytes(_MESSAGE_BYTES), total)],
        )
        rows: list[Row] = [{"kind": kind, "text": each[0]} for kind, each in texts.items()]
        yield Section("samples", "Sample text", "The first of each kind.", rows)

    def detection(self) -> Iterator[Section]:
        count = self.options.samples or (1000 if self._is_vae else 60)
        race = self._carriers(count, _DETECTED_BYTES)
        words = min(len(text.split()) for text in race)
        ordinary = [self.codec.sample(words) for _ in progress(range(count), "Samples")]
        if self._is_vae:
            weak, control = "the greedy coder", self._carriers(count, _DETECTED_BYTES, coder="greedy")
        else:
            weak, control = "likely words only", [self.codec.sample(words, min_p=_NARROW) for _ in race]
        words = min(words, *(len(text.split()) for text in control))
        race, ordinary, control = (
            [" ".join(text.split()[:words]) for text in texts] for texts in (race, ordinary, control)
        )
        trial = Trial({"n-grams": WordClassifier}, ordinary, control, range(count))
        yield Section(
            "steganalysis",
            "Steganalysis",
            f"{TRIAL_METHOD} It is a logistic regression on runs of one to three words. Texts that carry "
            f"{_DETECTED_BYTES} bytes stand against ordinary samples, all cut to their first {words} words.",
            [
                *verdicts(trial, trial.control, {"method": f"control: {weak}"}),
                *verdicts(trial, trial.run(race), {"method": "race"}),
            ],
        )

    def _carriers(self, count: int, length: int, coder: str = "race") -> list[str]:
        numbers = progress(range(count), f"Texts by {coder}")
        return [self.codec.embed(self.rng.bytes(length), self.key, coder=coder).text for _ in numbers]

    def _own(self, passages: dict[str, list[str]]) -> Iterator[float]:
        if self._is_vae:
            task = cast(TextTask, Checkpoint.load(self.codec.bundle.folder).task())
            yield from (perplexity(task, lines)["perplexity"] for lines in self._lines.values())
            return
        graph = self.codec.step_graph
        for (passage,) in passages.values():
            context = KvCache(self.codec.engine, graph, self.codec.bundle.graph(graph))
            tokens = self.codec.tokeniser.encode(passage)[:_JUDGED_TOKENS]
            steps = zip([self.codec.settings.start_token, *tokens], tokens, strict=False)
            yield math.exp(-np.mean([log_softmax(context.feed([last]))[token] for last, token in steps]))


@torch.no_grad()
def _judge(name: str | None, groups: Sequence[Sequence[str]]) -> list[float | None]:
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
    for texts in progress(groups, "Judging"):
        encoded = tokeniser(list(texts), add_special_tokens=False, truncation=True, max_length=_JUDGED_TOKENS)
        batches = [torch.tensor([[tokeniser.eos_token_id, *tokens]]) for tokens in encoded.input_ids]
        nats = [cross_entropy(model(batch).logits[0, :-1], batch[0, 1:]).item() for batch in batches]
        scores.append(math.exp(np.average(nats, weights=[batch.numel() - 1 for batch in batches])))
    return scores
