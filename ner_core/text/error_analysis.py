"""Where a tagger's entities differ from the gold ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ner_core.data.prediction import Prediction
from ner_core.data.types import Entity, Sentence

NO_ENTITY, WRONG_BOUNDARIES = "(nothing)", "(other edges)"


def count_confusions(
    sentences: Sequence[Sentence], predicted: Sequence[Sequence[Entity]]
) -> Counter[tuple[str, str]]:
    """Count the pairs (gold type, predicted type) in `sentences` and their `predicted` entities.

    A gold entity without an exact match pairs with `WRONG_BOUNDARIES` or `NO_ENTITY`, and so does a
    prediction that overlaps no gold entity.
    """
    counts: Counter[tuple[str, str]] = Counter()
    for sentence, entities in zip(sentences, predicted, strict=True):
        gold, labels_by_offsets = (
            sentence.entities,
            {(entity.start, entity.end): entity.label for entity in entities},
        )
        for entity in gold:
            default = WRONG_BOUNDARIES if _overlaps_any(entity, entities) else NO_ENTITY
            counts[entity.label, labels_by_offsets.get((entity.start, entity.end), default)] += 1
        counts.update((NO_ENTITY, entity.label) for entity in entities if not _overlaps_any(entity, gold))
    return counts


def render_errors(
    sentences: Sequence[Sentence], predicted: Sequence[Sequence[Entity]], *, max_count: int
) -> str:
    """Return HTML of the first `max_count` `sentences` whose `predicted` entities have an error."""
    pairs = zip(sentences, predicted, strict=True)
    errors = [(sentence, entities) for sentence, entities in pairs if sentence.entities != list(entities)]
    summary = f"<p>{len(errors)} of {len(sentences)} sentences have a mistake.</p>"
    if not errors:
        return summary
    rows = "".join(
        f"<tr>{_render_cell(sentence, sentence.entities)}{_render_cell(sentence, entities)}</tr>"
        for sentence, entities in errors[:max_count]
    )
    return f"{summary}<table><tr><th>labelled</th><th>found</th></tr>{rows}</table>"


def _overlaps_any(entity: Entity, others: Sequence[Entity]) -> bool:
    return any(other.start < entity.end and entity.start < other.end for other in others)


def _render_cell(sentence: Sentence, entities: Sequence[Entity]) -> str:
    start, end = sentence.offsets[0][0], sentence.offsets[-1][1]  # `sentence.text` may be a whole document
    shifted = [replace(entity, start=entity.start - start, end=entity.end - start) for entity in entities]
    return f'<td style="text-align:left">{Prediction(sentence.text[start:end], shifted)._repr_html_()}</td>'
