"""Labelling sentences with a model's predictions, for another model to learn from."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ner_core.data.types import Sentence
from ner_core.inference.predictor import InferenceModel, Predictor


def add_pseudo_labels(
    sentences: Sequence[Sentence], teacher: InferenceModel, labels: Collection[str] | None = None
) -> list[Sentence]:
    """Add `teacher`'s spans of `labels` (default: all) to `sentences`, where they overlap no span."""
    labelled = []
    for sentence, predicted in zip(sentences, Predictor(teacher).predict_spans(sentences), strict=True):
        tags = sentence.tags
        added = [
            span
            for span in predicted
            if (labels is None or span.label in labels) and set(tags[span.start : span.end]) == {"O"}
        ]
        labelled.append(replace(sentence, spans=tuple(sorted([*sentence.spans, *added]))))
    return labelled
