"""Lines as tensors, in groups of one length so that the LSTM never runs on padding."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from stegokit.carriers.text.vocabulary import LINE_END, Vocabulary
from stegokit.train.text.model import MAX_PIECES

Rows = NDArray[np.intp]
PADDING = -1


class Lines:
    def __init__(self, lines: Sequence[str], vocabulary: Vocabulary) -> None:
        self.text, self._wordpiece = lines, vocabulary.wordpiece
        encoded = [[*vocabulary.encode(line), LINE_END] for line in lines]
        self.lengths = np.array([len(ids) for ids in encoded])
        self.words = np.array([index for ids in encoded for index in ids])
        self._starts = np.cumsum(self.lengths) - self.lengths

    def groups(self, size: int, rng: np.random.Generator) -> list[Rows]:
        """Every line once, shuffled, in groups of at most `size` that have one length."""
        order = rng.permutation(len(self.text))
        groups = []
        for length in np.unique(self.lengths):
            rows = order[self.lengths[order] == length]
            groups += np.array_split(rows, -(-len(rows) // size))
        return [groups[index] for index in rng.permutation(len(groups))]

    def targets(self, rows: Rows) -> Tensor:
        return torch.from_numpy(self.words[self._starts[rows, None] + np.arange(self.lengths[rows[0]])])

    def pieces(self, rows: Rows) -> Tensor:
        encoded = [torch.tensor(self._wordpiece.encode(self.text[row], MAX_PIECES)) for row in rows]
        return pad_sequence(encoded, batch_first=True, padding_value=PADDING)
