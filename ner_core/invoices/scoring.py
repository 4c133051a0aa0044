"""Scores against ground truth: F1 of normalised values, and the recall of segmentation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ner_core.invoices.document import FieldAnnotation
from ner_core.invoices.fields import FIELDS, GroundTruth
from ner_core.invoices.parsers import get_comparison_key
from ner_core.invoices.segments import Segment
from ner_core.metrics import Scores, score_spans


class _FieldResult(NamedTuple):
    """What `score_spans` counts in place of a span. An incorrect prediction equals no gold result."""

    label: str  # the field
    is_correct: bool


def score_fields(
    ground_truths: Iterable[GroundTruth], predictions: Iterable[Mapping[str, str | None]]
) -> Scores:
    """Score the normalised values in `predictions` against `ground_truths`, one of each per document.

    An incorrect value is both a false positive and a false negative. An unknown field is not scored.
    """
    gold, predicted = [], []
    for ground_truth, values in zip(ground_truths, predictions, strict=True):
        gold.append([_FieldResult(field, True) for field in ground_truth if ground_truth[field]])
        predicted.append(
            [
                _FieldResult(field, is_correct(field, values[field], ground_truth))
                for field in ground_truth
                if values.get(field) is not None
            ]
        )
    return score_spans(gold, predicted, FIELDS)


def is_correct(field: str, value: str | None, ground_truth: GroundTruth) -> bool:
    """Return whether the normalised `value` equals one of the values of `field` in `ground_truth`."""
    if value is None:
        return False
    return get_comparison_key(field, value) in {
        get_comparison_key(field, gold) for gold in ground_truth[field]
    }


def compute_segment_recall(
    documents: Iterable[tuple[Sequence[Segment], Sequence[FieldAnnotation]]],
) -> dict[str, float]:
    """Return, for each field, the fraction of its values of which a segment holds a complete occurrence.

    `documents` has the segments and the annotations of each document.
    """
    is_recalled: dict[str, list[bool]] = {}
    for segments, annotations in documents:
        for field in dict.fromkeys(annotation.field for annotation in annotations):
            occurrences = [annotation for annotation in annotations if annotation.field == field]
            is_recalled.setdefault(field, []).append(
                any(segment.find_spans(occurrences) for segment in segments)
            )
    return {field: sum(flags) / len(flags) for field, flags in is_recalled.items()}
