"""From a path of tag ids to spans. A span array has one row [start, end, label id] per span."""

from collections.abc import Sequence

import numpy as np

from ner_core.data.tag_scheme import split_tag
from ner_core.data.types import Span
from ner_core.ops.ragged import Ragged


def mark_continuations(tags: Sequence[str]) -> np.ndarray:
    """Return whether each of `tags` continues the span of the previous token."""
    return np.array([split_tag(tag)[0] in "IE" for tag in tags])


def extract_spans(path: np.ndarray, tags: Sequence[str]) -> np.ndarray:
    """Return the span array of a legal `path` through the tag set `tags`."""
    is_continuation = mark_continuations(tags)[path]
    starts = np.flatnonzero((path > 0) & ~is_continuation)
    ends = np.flatnonzero((path > 0) & ~np.append(is_continuation[1:], False)) + 1
    label_ids = np.cumsum([tag.startswith("B-") for tag in tags]) - 1
    return np.stack([starts, ends, label_ids[path[starts]]], 1)


def group_by_sentence(spans: np.ndarray, sentences: Ragged, labels: Sequence[str]) -> list[tuple[Span, ...]]:
    """Convert the span array `spans` to the spans of each of `sentences`, with names from `labels`."""
    grouped: list[tuple[Span, ...]] = [()] * len(sentences)
    sentence_ids = np.searchsorted(sentences.last_indices, spans[:, 0])
    offsets = sentences.starts[sentence_ids].tolist()
    for sentence_id, offset, (start, end, label) in zip(
        sentence_ids.tolist(), offsets, spans.tolist(), strict=True
    ):
        grouped[sentence_id] += (Span(start - offset, end - offset, labels[label]),)
    return grouped
