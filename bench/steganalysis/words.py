"""A text classifier: logistic regression on the frequencies of words, marks, and runs of up to three."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stegokit.bench.steganalysis.cross_validation import Mask, Scores


class WordClassifier:
    def __init__(self, ordinary: Sequence[str], held_out: Sequence[Mask]) -> None:
        self._ordinary, self._held_out = ordinary, held_out

    def margins(self, carriers: Sequence[str]) -> Scores:
        texts, margins = np.array([self._ordinary, carriers], object), np.empty((2, len(carriers)))
        for test in self._held_out:
            counter = TfidfVectorizer(
                token_pattern=r"[\w']+|[^\w\s]", ngram_range=(1, 3), min_df=2, sublinear_tf=True
            )
            classifier = make_pipeline(counter, LogisticRegression(C=10, max_iter=1000))
            classifier.fit(texts[:, ~test].ravel(), np.repeat([0, 1], (~test).sum()))
            margins[:, test] = classifier.decision_function(texts[:, test].ravel()).reshape(2, -1)
        return margins
