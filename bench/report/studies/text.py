"""A text model: bits a word, recovery, perplexity, excess surprisal, steering, and steganalysis."""

import math
import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, cast

import numpy as np
from scipy.special import log_softmax

from stegokit import CausalCodec, InputError, TextCodec, VaeCodec
from stegokit.bench.quality.subjects import NOTE, SUBJECTS
from stegokit.bench.quality.text import (
    JUDGED_TOKENS,
    excess_surprisal,
    judged_perplexity,
    perplexity,
    rate_and_surprisal,
    steering,
)
from stegokit.bench.report import study
from stegokit.bench.report.page import Section
from stegokit.bench.report.rows import Row
from stegokit.bench.report.study import Sections, Study, measurement, progress
from stegokit.bench.steganalysis.cross_validation import CrossValidation, DetectorFactory
from stegokit.bench.steganalysis.words import WordClassifier
from stegokit.bench.workload import TEXT_BYTES, EmbedOptions, Workload
from stegokit.carriers.text.kv_cache import KvCache
from stegokit.crypto.compression import Payload
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.folders import files_under
from stegokit.train.images import Skipped
from stegokit.train.text.corpus import SENTENCE_BREAK, holds_text, is_test_split, read_lines
from stegokit.train.text.task import TextTask

_DETECTED_BYTES, _LONGEST_BYTES = 32, 1000
_JUDGED_TEXTS = 20
_CONTROL_MIN_P = 0.3
_BEAM: EmbedOptions = {"coder": "beam"}
_MIN_PS, _FLUENCIES = (0, 0.001, 0.01, 0.03, 0.1), (0.5, 0.7, 0.85, 1.0, 1.2, 1.5)
_SHORTEST_NOTE, _LONGEST_NOTE = 24, 80  # characters
_WORDS_A_TEXT = 400  # about, for a message of TEXT_BYTES


class TextStudy(Study, serves=TextCodec):
    codec: VaeCodec | CausalCodec
    coders: Mapping[str, EmbedOptions] = {"race": {}, "beam": _BEAM}
    # The usual number of texts, by measurement. These suit a large model, which writes slowly.
    counts: Mapping[str, int] = {"capacity": 4, "recovery": 50, "hi": 10, "surprisal": 4, "steganalysis": 60}

    @abstractmethod
    def own_perplexity(self, lines: list[str]) -> Row: ...

    @abstractmethod
    def control(self, count: int, words: int) -> tuple[str, list[str]]:
        """The name of a weak method that a detector must catch, and texts by it."""

    def detectors(self, pairs: int) -> dict[str, DetectorFactory[Any]]:
        return {"n-grams": WordClassifier}

    def load(self, data: Path) -> int:
        """A folder that has test splits is judged on those alone."""
        self.lines: dict[str, list[str]] = {}
        files = {Path(data.name): data}
        if data.is_dir():
            files = {path.relative_to(data): path for path in files_under(data)}
        for name in [name for name in files if is_test_split(name)] or files:
            try:
                if not holds_text(name):
                    raise InputError("Its extension is not a text's.")
                self.lines[name.as_posix()] = read_lines(files[name])
            except InputError as error:
                self.skipped.append(
                    Skipped(PurePosixPath(name), str(error).replace(str(files[name]), name.name))
                )
        return len(self.lines)

    @measurement("quality")
    def capacity(self) -> Sections:
        count = self._count("capacity")
        texts = {name: self.carriers(count, TEXT_BYTES, options) for name, options in self.coders.items()}
        rates = {name: 8 * TEXT_BYTES * count / len(" ".join(each).split()) for name, each in texts.items()}
        texts["ordinary"] = [self.codec.sample(round(8 * TEXT_BYTES / rates["race"])) for _ in range(count)]
        scored = [each[:_JUDGED_TEXTS] for each in texts.values()]
        rows = [
            {"text": name, "bits_a_word": rates.get(name), "judged_perplexity": judged}
            | {"own_perplexity": self.own_perplexity(SENTENCE_BREAK.split(" ".join(each)))["own_perplexity"]}
            for name, each, judged in zip(
                texts, scored, judged_perplexity(self.options.judge, scored), strict=True
            )
        ]
        method = (
            f"{count} texts of each kind, carrying {TEXT_BYTES} bytes. Perplexity is of the first "
            f"{_JUDGED_TEXTS}; the judge's is for a token, over the first {JUDGED_TOKENS} of each. "
            f"Judge: {self.options.judge or 'none'}."
        )
        yield Section("coders", "Capacity and fluency", method, rows, f"{rates['race']:.2f} bits a word.")
        samples = [{"kind": kind, "text": each[0]} for kind, each in texts.items()]
        yield Section("samples", "Sample text", "The first of each kind.", samples)

    @measurement("quality")
    def recovery(self) -> Sections:
        mixed = self._mixed_lengths({}, self._count("recovery"))
        short = [Workload(self.codec, {}, b"hi", self.key) for _ in range(self._count("hi"))]
        words = [len(each.file.split()) for each in short]
        rows = [
            {"message": f"0 to {_LONGEST_BYTES:,} bytes", **mixed},
            {
                "message": "hi",
                **study.tally(short),
                "mean_words": sum(words) / len(words),
                "most_words": max(words),
            },
        ]
        method = "Read from files. Lengths are spread evenly in their logarithm."
        yield Section("recovery", "Recovery", method, rows, study.exact_of(rows))

    @measurement("beam")
    def beam_recovery(self) -> Sections:
        rows = [self._mixed_lengths(_BEAM, self._count("capacity"))]
        method = f"0 to {_LONGEST_BYTES:,} bytes, spread evenly in their logarithm, and read from files."
        yield Section("beam_recovery", "Recovery of beam texts", method, rows, study.exact_of(rows))

    @measurement("beam")
    def tradeoff(self) -> Sections:
        messages = [self.rng.bytes(TEXT_BYTES) for _ in range(self._count("capacity"))]
        measure = partial(rate_and_surprisal, self.codec, self.key, messages)
        race = [{"min_p": each, **measure(each, None)} for each in progress(_MIN_PS, "Race")]
        beam = [{"fluency": each, **measure(None, each)} for each in progress(_FLUENCIES, "Beam")]
        surprisals, rates = zip(*sorted((row["surprisal"], row["bits_a_word"]) for row in race), strict=True)
        rows: list[Row] = [{"coder": "race", **row} for row in race]
        for row in beam:
            equal = np.interp(row["surprisal"], surprisals, rates, left=0, right=0).item()
            rows.append({"coder": "beam", **row, "over_race": row["bits_a_word"] / equal if equal else None})
        method = (
            f"{len(messages)} messages of {TEXT_BYTES} bytes a row. Surprisal is in bits a word, under the "
            "writer as min_p leaves it. The race's rate at a beam's surprisal is interpolated from its rows."
        )
        yield Section("tradeoff", "Length against fluency", method, rows)

    @measurement("quality")
    def compression(self) -> Sections:
        count, rows = self._count("capacity"), []
        for name, lines in self.lines.items():
            if notes := [line for line in lines if _SHORTEST_NOTE <= len(line) <= _LONGEST_NOTE]:
                bits = 8 * sum(len(Payload.of(note.encode()).data) for note in notes)
                sent = study.spread_over(notes, count)
                rows.append(
                    {
                        "file": name,
                        "lines": len(notes),
                        "bits_a_character": bits / sum(map(len, notes)),
                        "words": self._mean_words(sent, {}),
                        "words_uncompressed": self._mean_words(sent, {"compress": False}),
                        "words_by_beam": self._mean_words(sent, _BEAM),
                    }
                )
        method = (
            f"Lines of {_SHORTEST_NOTE} to {_LONGEST_NOTE} characters, each compressed alone to whole bytes. "
            f"Words are the mean length of the texts that carry up to {count} of them."
        )
        if rows:
            yield Section("compression", "Compression of short messages", method, rows)

    @measurement("quality")
    def perplexity(self) -> Sections:
        judged = judged_perplexity(self.options.judge, [[_passage(each)] for each in self.lines.values()])
        yield Section(
            "perplexity",
            "Perplexity on the data",
            "A VAE's own is over words, marks and line ends, with KL and the spelling of unknown words. "
            "A causal model's own, and the judge's, are for a token of some of the lines run together.",
            [
                {"file": name, **self.own_perplexity(lines), "judged_perplexity": score}
                for (name, lines), score in zip(self.lines.items(), judged, strict=True)
            ],
        )

    @measurement("quality")
    def surprisal(self) -> Sections:
        words = _WORDS_A_TEXT * self._count("surprisal")
        row = excess_surprisal(self.codec, self.key, self.rng.bytes(TEXT_BYTES), words)
        method = (
            f"Bits a word under the model itself, over {words:,} words of each kind, with one key and one "
            "message. An exact sampler's excess is zero, within two or three standard errors."
        )
        summary = f"{row['excess']:.2f} bits a word, with a standard error of {row['standard_error']:.2f}."
        yield Section("surprisal", "Excess surprisal", method, [row], summary)

    @measurement("detection")
    def steganalysis(self) -> Sections:
        race = self.carriers(count := self._count("steganalysis"), _DETECTED_BYTES, {})
        beam = self.carriers(count, _DETECTED_BYTES, _BEAM)
        words = min(len(text.split()) for text in race)
        ordinary = [self.codec.sample(words) for _ in progress(range(count), "Samples")]
        weak, control = self.control(count, words)
        words = min(words, *(len(text.split()) for text in control + beam))
        race, beam, ordinary, control = (
            _first_words(each, words) for each in (race, beam, ordinary, control)
        )
        test = CrossValidation(self.detectors(count), ordinary, control, range(count))
        scores = {f"control: {weak}": test.control, "race": test.run(race), "beam": test.run(beam)}
        rows = [row for each in scores for row in study.verdicts(test, scores[each], {"method": each})]
        method = (
            f"{study.DETECTION_METHOD} Texts that carry {_DETECTED_BYTES} bytes are compared with ordinary "
            f"samples, all cut to their first {words} words."
        )
        yield Section("steganalysis", "Steganalysis", method, rows, study.best_detection(rows, "race"))

    def carriers(self, count: int, length: int, options: EmbedOptions) -> list[str]:
        numbers = progress(range(count), "Texts")
        return [self.codec.embed_with(self.rng.bytes(length), self.key, options).text for _ in numbers]

    def _mixed_lengths(self, options: EmbedOptions, count: int) -> Row:
        lengths = np.geomspace(1, _LONGEST_BYTES + 1, count).round().astype(int) - 1
        return study.tally(self.send(options, length) for length in progress(lengths, "Messages"))

    def _mean_words(self, notes: Sequence[str], options: EmbedOptions) -> float:
        stegos = (self.codec.embed_with(note.encode(), self.key, options) for note in notes)
        return sum(len(stego.text.split()) for stego in stegos) / len(notes)

    def _count(self, name: str) -> int:
        return self.options.samples or self.counts[name]


class VaeStudy(TextStudy, serves=VaeCodec):
    codec: VaeCodec
    coders: Mapping[str, EmbedOptions] = {
        "race": {},
        "race, min_p=0": {"min_p": 0},
        "beam": _BEAM,
        "greedy": {"coder": "greedy"},
    }
    counts: Mapping[str, int] = {
        "capacity": 60,
        "recovery": 1000,
        "hi": 300,
        "surprisal": 125,
        "steganalysis": 1000,
    }

    def own_perplexity(self, lines: list[str]) -> Row:
        return perplexity(self._task, lines)

    def control(self, count: int, words: int) -> tuple[str, list[str]]:
        return "the greedy coder", self.carriers(count, _DETECTED_BYTES, {"coder": "greedy"})

    @measurement("quality")
    def like(self) -> Sections:
        name, lines = next(iter(self.lines.items()))
        if self.options.judge and len(sentences := lines[: self.at_most(100)]) > 1:
            row = steering(self.codec, self.key, sentences, self.rng.bytes(16))
            method = f"Cosine similarity of a text to its like=, for {len(sentences)} lines of {name}."
            yield Section("like", "Steering", method, [row])

    @cached_property
    def _task(self) -> TextTask:
        return cast(TextTask, Checkpoint.load(self.codec.bundle.folder).task())


class CausalStudy(TextStudy, serves=CausalCodec):
    codec: CausalCodec

    def own_perplexity(self, lines: list[str]) -> Row:
        codec, graph = self.codec, self.codec.step_graph
        context = KvCache(codec.engine, graph, codec.bundle.graph(graph))
        tokens = codec.tokeniser.encode(_passage(lines))[:JUDGED_TOKENS]
        steps = zip([codec.settings.start_token, *tokens], tokens, strict=False)
        nats = [-log_softmax(context.feed([last]))[token] for last, token in steps]
        return {"own_perplexity": math.exp(np.mean(nats))}

    def control(self, count: int, words: int) -> tuple[str, list[str]]:
        return "likely words only", [self.codec.sample(words, min_p=_CONTROL_MIN_P) for _ in range(count)]

    @measurement("about")
    def about_note(self) -> Sections:
        yield from self._on_subjects("about_note", f"a note of {len(NOTE)} characters", NOTE)

    @measurement("about")
    def about_random(self) -> Sections:
        message = self.rng.bytes(_DETECTED_BYTES)
        yield from self._on_subjects("about_random", f"{_DETECTED_BYTES} random bytes", message)

    @measurement("about")
    def about_detection(self) -> Sections:
        subjects = [SUBJECTS[number % len(SUBJECTS)] for number in range(self._count("steganalysis"))]
        beam = [self.codec.embed(NOTE, self.key, about=each).text for each in progress(subjects, "Texts")]
        words = min(len(text.split()) for text in beam)
        ordinary, control = (
            [self.codec.sample(words, about=each, min_p=min_p) for each in progress(subjects, "Samples")]
            for min_p in (None, _CONTROL_MIN_P)
        )
        beam, ordinary, control = (_first_words(each, words) for each in (beam, ordinary, control))
        test = CrossValidation(self.detectors(len(beam)), ordinary, control, [*map(SUBJECTS.index, subjects)])
        scores = {"control: likely words only": test.control, "beam": test.run(beam)}
        rows = [row for each in scores for row in study.verdicts(test, scores[each], {"method": each})]
        method = (
            f"{study.DETECTION_METHOD} Texts that carry a note are compared with the model's ordinary "
            f"answers on the same subjects, all cut to their first {words} words."
        )
        summary = study.best_detection(rows, "beam")
        yield Section("about_detection", "Steganalysis of texts on a subject", method, rows, summary)

    def _on_subjects(self, name: str, label: str, message: bytes) -> Sections:
        self.codec.sampler(about=SUBJECTS[0]).logits()  # loads the model, which is not timed
        rows: list[Row] = []
        for about in progress(SUBJECTS[: self.options.samples], "Subjects"):
            started = time.process_time()
            text = self.codec.embed(message, self.key, about=about).text
            seconds = time.process_time() - started
            rows.append({"about": about, "words": len(text.split()), "seconds": seconds, "text": text})
        words, seconds = (np.mean([row[field] for row in rows]) for field in ("words", "seconds"))
        summary = f"{words:.0f} words and {seconds:.1f} s of processor time, on average."
        yield Section(name, f"Texts on a subject: {label}", "Every text is read back.", rows, summary)


def _first_words(texts: Sequence[str], words: int) -> list[str]:
    return [" ".join(text.split()[:words]) for text in texts]


def _passage(lines: Sequence[str]) -> str:
    return " ".join(study.spread_over(lines, 50))
