"""Training examples for the character tagger and the segment filter, from annotated documents."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import count, islice
from random import Random

from ner_core.data.types import Sentence, Span
from ner_core.invoices.document import Document, FieldAnnotation
from ner_core.invoices.fields import AMOUNT_FIELDS, DATE_FIELDS
from ner_core.invoices.generator import generate_invoice, get_split
from ner_core.invoices.segments import segment

# Hard negatives are sampled more often, by these factors.
OTHER_FIELD_WEIGHT = 4  # a segment with a span of another field
SIMILAR_TEXT_WEIGHT = 12  # a segment that matches a trained field's pattern

_SIMILAR_TEXT_PATTERNS = {
    **dict.fromkeys(DATE_FIELDS, r"(?<![\w.,])20\d\d\b|\d[-/.]\w{1,3}[-/.]\d\d\b"),
    **dict.fromkeys(AMOUNT_FIELDS, r"^[^\t]*\t[^\t]*\d[.,]\d\d\b[^\t]*$"),  # one amount after its label
    "invoice_number": r"\d{5}|\d[-/]\d{3}|[A-Z]-?\d{3}",
    "iban": r"[A-Z]{2} ?\d\d[ .-]?\w{4}",
}


def build_examples(document: Document, annotations: Iterable[FieldAnnotation]) -> list[Sentence]:
    """Return a sentence for each segment of `document`, with spans for `annotations`."""
    annotations = tuple(annotations)
    return [text_segment.to_sentence(annotations) for text_segment in segment(document)]


def generate_examples(split: str, invoice_count: int) -> Iterator[Sentence]:
    """Yield the examples of `invoice_count` generated invoices, each from a different template of `split`."""
    template_ids = (template_id for template_id in count() if get_split(template_id) == split)
    for template_id in islice(template_ids, invoice_count):
        invoice = generate_invoice(template_id)
        yield from build_examples(invoice.document, invoice.annotations)


def sample_examples(
    sentences: Iterable[Sentence], fields: Collection[str], *, negative_fraction: float, seed: int
) -> list[Sentence]:
    """Return all positive `sentences` and a sample of the negative ones.

    Args:
        sentences: Examples with spans of any fields.
        fields: The fields to train. A positive has a span of one; the spans of other fields are removed.
        negative_fraction: The probability that a negative is kept, before the weights of hard negatives.
        seed: Determines the sample.
    """
    random, examples = Random(seed), []
    similar_text = re.compile("|".join(_SIMILAR_TEXT_PATTERNS.get(field, "(?!)") for field in fields))
    for sentence in sentences:
        spans = tuple(span for span in sentence.spans if span.label in fields)
        if similar_text.search(sentence.text):
            weight = SIMILAR_TEXT_WEIGHT
        elif sentence.spans:
            weight = OTHER_FIELD_WEIGHT
        else:
            weight = 1
        if spans or random.random() < negative_fraction * weight:
            examples.append(Sentence(sentence.tokens, spans))
    return examples


def to_filter_example(sentence: Sentence) -> Sentence:
    """Return `sentence` labelled as a whole: the label of its first span, if any, is on its first token."""
    return Sentence(sentence.tokens, tuple(Span(0, 1, span.label) for span in sentence.spans[:1]))
