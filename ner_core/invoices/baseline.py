"""The keyword baseline: a candidate matches its field's pattern and follows one of its labels."""

import re
from collections.abc import Sequence

from ner_core.invoices.candidates import Candidate
from ner_core.invoices.document import Document
from ner_core.invoices.fields import AMOUNT_FIELDS, DATE_FIELDS
from ner_core.invoices.label_matching import match_last_label
from ner_core.invoices.parsers import DocumentLocale, amounts, dates, infer_locale, parse_value
from ner_core.invoices.segments import segment

_PATTERNS = {
    **dict.fromkeys(DATE_FIELDS, dates.PATTERNS),
    **dict.fromkeys(AMOUNT_FIELDS, amounts.PATTERNS),
    "invoice_number": [re.compile(r"(?<![\w/.-])(?P<value>[\w/.-]*\d[\w/-]*)")],
    "iban": [
        re.compile(rf"\b(?=(?P<value>[A-Z]{{2}}(?:[\s.-]?[A-Z\d]){{{length}}})\b)")
        for length in range(13, 30)
    ],
    "communication": [re.compile(r"(?P<value>\d{3} ?/ ?\d{4} ?/ ?\d{5}|RF\d\d(?: ?\d)+)")],
}
_CHECKSUM_FIELDS = ("iban", "communication")  # these need no label


class KeywordBaseline:
    """A candidate model without weights. It knows all the generator's labels, and finds no seller."""

    fields = tuple(_PATTERNS)

    def find_candidates(self, documents: Sequence[Document]) -> list[list[Candidate]]:
        """Return the matches in each of `documents`, all with confidence 1.

        They are ordered so that selection prefers the last match of an amount and the first of another field.
        """
        return [_find_document_candidates(document) for document in documents]


def _find_document_candidates(document: Document) -> list[Candidate]:
    locale = infer_locale(document.text)
    amount_candidates: list[Candidate] = []
    other_candidates: list[Candidate] = []
    for text_segment in segment(document):
        for field in _PATTERNS:
            if span := _find_first_match(field, text_segment.text, locale):
                start, end = span
                offsets = text_segment.get_offsets(start, end)
                page, box = document.locate(offsets)
                candidates = amount_candidates if field in AMOUNT_FIELDS else other_candidates
                candidates.append(Candidate(field, text_segment.text[start:end], 1.0, page, box, offsets))
    return [*reversed(amount_candidates), *other_candidates]


def _find_first_match(field: str, text: str, locale: DocumentLocale) -> tuple[int, int] | None:
    """Return the leftmost, then longest, range of `text` that is labelled as `field` and can be parsed."""
    spans = {match.span("value") for pattern in _PATTERNS[field] for match in pattern.finditer(text)}
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if _is_labelled(field, text[:start]) and parse_value(field, text[start:end], locale).interpretations:
            return start, end
    return None


def _is_labelled(field: str, prefix: str) -> bool:
    if field in _CHECKSUM_FIELDS:
        return True
    return field in match_last_label(prefix) and (field in DATE_FIELDS or not re.search(r"\d\s*$", prefix))
