"""What a run requires of its data: examples to train on, and predictions to score."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ner_core.data.types import Sentence, Span
from ner_core.inference.predictor import Predictor
from ner_core.models.base import Model


class Predictions(NamedTuple):
    """The gold and predicted spans of one split, by resampling unit: a sentence, or an invoice template."""

    lengths: Sequence[int]
    gold: Sequence[Sequence[Span]]
    predicted: Sequence[Sequence[Span]]

    def count_matches(self) -> np.ndarray:
        """Return [units, 2]: twice the correct spans, and the gold plus the predicted spans.

        F1 is the ratio of the two column sums.
        """
        return np.array(
            [
                (2 * len(set(gold) & set(predicted)), len(gold) + len(predicted))
                for gold, predicted in zip(self.gold, self.predicted, strict=True)
            ]
        )


class Task(Protocol):
    """An implementation is hashable and picklable, because a `Run` holds it."""

    @property
    def name(self) -> str:
        """The value of the column `corpus` in the study's tables."""

    @property
    def test_splits(self) -> tuple[str, ...]:
        """The names of the test splits."""

    @property
    def substitutions(self) -> tuple[str, ...]:
        """Notes that every result must carry, such as that the data is generated."""

    def describe(self) -> dict[str, object]:
        """Return the JSON value that identifies the data. It is hashed into `Run.run_id`."""

    def load_examples(
        self, split: str, fraction: float = 100, seed: int = 0, *, sequence_classification: bool = False
    ) -> list[Sentence]:
        """Return the labelled examples of `fraction` percent of `split`, sampled with `seed`.

        `sequence_classification` is the model's setting of that name.
        """

    def load_unlabelled_examples(self, fraction: float, seed: int) -> list[Sentence]:
        """Return the training examples outside the sample for `fraction` and `seed`, without labels."""

    def predict_split(self, model: Model, split: str) -> Predictions:
        """Return the predictions of `model` on `split`, which is one of `test_splits`."""


def predict_examples(model: Model, examples: Sequence[Sentence]) -> Predictions:
    """Return the spans that `model` predicts for `examples`, with one resampling unit per example."""
    return Predictions(
        lengths=[len(example.tokens) for example in examples],
        gold=[example.spans for example in examples],
        predicted=Predictor(model).predict_spans(examples),
    )
