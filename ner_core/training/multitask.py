"""Multi-task training (TL 3.6): an auxiliary corpus shares every layer but the head.

The two heads are one layer with the tags of both corpora, and a mask limits each sentence to its corpus's
tags.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ner_core.data.types import Sentence
from ner_core.features.batch import EncodedDataset, TokenColumn
from ner_core.models.base import Model
from ner_core.training.state import EpochMetrics
from ner_core.training.trainer import Trainer
from ner_core.training.transfer import restrict_labels

AUXILIARY_PREFIX = "\U0010ffff"  # separates the auxiliary types from the target's, and sorts them last
TARGET_FRACTION = 1 / 3  # the target corpus is repeated until it is about this fraction of an epoch


@dataclass(frozen=True)
class AuxiliarySentence(Sentence):
    """A sentence of the auxiliary corpus."""


def mark_auxiliary(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Return `sentences` as the auxiliary task. Build and fit a model with these and the target's."""
    return [
        AuxiliarySentence(
            sentence.tokens,
            tuple(span._replace(label=AUXILIARY_PREFIX + span.label) for span in sentence.spans),
        )
        for sentence in sentences
    ]


def remove_auxiliary_labels(model: Model) -> Model:
    """Return a copy of `model` that has only the target's tags."""
    return restrict_labels(
        model, [label for label in model.featurizer.labels if AUXILIARY_PREFIX not in label]
    )


class MultitaskTrainer(Trainer):
    """A trainer for sentences of which some come from `mark_auxiliary`."""

    def fit(self, train: Sequence[Sentence], dev: Sequence[Sentence] = ()) -> list[EpochMetrics]:
        auxiliary = [sentence for sentence in train if isinstance(sentence, AuxiliarySentence)]
        target = [sentence for sentence in train if not isinstance(sentence, AuxiliarySentence)]
        repeat_count = max(round(len(auxiliary) * TARGET_FRACTION / (1 - TARGET_FRACTION) / len(target)), 1)
        return super().fit([*target * repeat_count, *auxiliary], dev)

    def encode(self, sentences: Sequence[Sentence]) -> EncodedDataset:
        dataset = super().encode(sentences)
        is_auxiliary_tag = np.array([AUXILIARY_PREFIX in tag for tag in self.model.featurizer.tags])
        masks = np.stack([is_auxiliary_tag, ~is_auxiliary_tag])  # the forbidden tags of each task
        masks[:, 0] = False  # both tasks have O
        task_ids = np.array([isinstance(sentence, AuxiliarySentence) for sentence in sentences], np.int64)
        return dataset.add_columns(tag_mask=TokenColumn(masks, task_ids.repeat(dataset.sentences.lengths)))
