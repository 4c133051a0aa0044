"""Precision, recall and F1 over sets of labelled items, tag-level F1, and calibration error."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ner_core.data.tag_scheme import spans_to_tags
from ner_core.data.types import Span

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class LabelledItem(Hashable, Protocol):
    """A span, an entity or a field's value. Equal items match."""

    @property
    def label(self) -> str: ...


def compute_f1(correct_count: ArrayLike, total_count: ArrayLike) -> np.ndarray:
    """Return F1 from `correct_count` and `total_count`, the gold plus the predicted items."""
    return 2 * np.asarray(correct_count) / np.maximum(total_count, 1)


@dataclass(frozen=True)
class Scores:
    """Each from 0 to 1. `support` counts the gold items, and `types` holds the scores of each label."""

    precision: float
    recall: float
    f1: float
    support: int
    types: dict[str, Scores] = field(default_factory=dict)

    @classmethod
    def from_counts(cls, correct_count: int, predicted_count: int, gold_count: int) -> Scores:
        """Return the scores of `predicted_count` items, of which `correct_count` are among `gold_count`."""
        f1 = float(compute_f1(correct_count, predicted_count + gold_count))
        return cls(
            correct_count / max(predicted_count, 1), correct_count / max(gold_count, 1), f1, gold_count
        )

    def to_json(self) -> str:
        """Return the scores as one line of JSON."""
        types = {
            label: {name: value for name, value in vars(scores).items() if name != "types"}
            for label, scores in self.types.items()
        }
        return json.dumps(vars(self) | {"types": types})

    def _format_rows(self) -> list[list[str]]:
        rows = [["label", "precision", "recall", "F1", "support"]]
        for label, scores in [*self.types.items(), ("all", self)]:
            percentages = (f"{100 * value:.1f}" for value in (scores.precision, scores.recall, scores.f1))
            rows.append([label, *percentages, str(scores.support)])
        return rows

    def __str__(self) -> str:
        rows = self._format_rows()
        width = max(len(row[0]) for row in rows)
        return "\n".join(
            label.ljust(width) + "".join(cell.rjust(11) for cell in cells) for label, *cells in rows
        )

    def _repr_html_(self) -> str:
        rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in self._format_rows())
        return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"


def score_spans(
    gold: Iterable[Iterable[LabelledItem]],
    predicted: Iterable[Iterable[LabelledItem]],
    label_order: Sequence[str] | None = None,
) -> Scores:
    """Compare the `gold` and `predicted` items of each sentence or document, as sets.

    `Scores.types` has the labels that occur, sorted, or in `label_order`.
    """
    correct_counts, predicted_counts, gold_counts = Counter[str](), Counter[str](), Counter[str]()
    for gold_items, predicted_items in zip(map(set, gold), map(set, predicted), strict=True):
        for item in gold_items:
            gold_counts[item.label] += 1
        for item in predicted_items:
            predicted_counts[item.label] += 1
            correct_counts[item.label] += item in gold_items
    counters = correct_counts, predicted_counts, gold_counts
    labels = sorted(predicted_counts | gold_counts, key=label_order.index if label_order else None)
    types = {label: Scores.from_counts(*(counts[label] for counts in counters)) for label in labels}
    return replace(Scores.from_counts(*(counts.total() for counts in counters)), types=types)


class TagScores(NamedTuple):
    micro_f1: float
    macro_f1: float


def score_tags(
    lengths: Sequence[int], gold: Sequence[Sequence[Span]], predicted: Sequence[Sequence[Span]]
) -> TagScores:
    """Return F1 over the B and I tags of single tokens, in sentences of `lengths` tokens."""

    def list_tags(spans: Sequence[Span], length: int) -> list[Span]:
        return [
            Span(index, index + 1, tag)
            for index, tag in enumerate(spans_to_tags(spans, length))
            if tag != "O"
        ]

    scores = score_spans(
        map(list_tags, gold, lengths, strict=True), map(list_tags, predicted, lengths, strict=True)
    )
    return TagScores(scores.f1, sum(tag.f1 for tag in scores.types.values()) / max(len(scores.types), 1))


class Calibration(NamedTuple):
    bins: np.ndarray  # a row per non-empty bin: mean confidence, precision, entity count
    error: float  # the expected calibration error


def measure_calibration(confidences: np.ndarray, is_correct: np.ndarray, bin_count: int = 10) -> Calibration:
    """Compare `confidences` with `is_correct` in `bin_count` bins of equal width."""
    bin_ids = np.minimum(confidences * bin_count, bin_count - 1).astype(int)
    masks = (bin_ids == bin_id for bin_id in np.unique(bin_ids))
    bins = np.array(
        [(confidences[mask].mean(), is_correct[mask].mean(), mask.sum()) for mask in masks]
    ).reshape(-1, 3)
    return Calibration(
        bins, float(np.abs(bins[:, 0] - bins[:, 1]) @ bins[:, 2] / (len(is_correct) or np.nan))
    )
