"""Aligning ground-truth values with the document's text, which gives the spans that training needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ner_core.invoices.document import Document, FieldAnnotation
from ner_core.invoices.fields import AMOUNT_FIELDS, DATE_FIELDS, FIELDS, GroundTruth
from ner_core.invoices.label_matching import match_last_label
from ner_core.invoices.locales import normalize_text
from ner_core.invoices.parsers import (
    DocumentLocale,
    amounts,
    dates,
    get_comparison_key,
    infer_locale,
    parse_value,
)
from ner_core.invoices.segments import Segment, segment

type _Offsets = tuple[int, ...]

_OCR_CONFUSIONS = {"0": "[0Oo]", "1": "[1Il]", "5": "[5S]", "8": "[8B]", "o": "[o0]", "i": "[i1l]"}
_MIN_UNLABELLED_NUMBER_LENGTH = 5


@dataclass(frozen=True)
class Alignment:
    annotations: tuple[FieldAnnotation, ...]
    missing_fields: tuple[str, ...]  # those with a ground-truth value that is not in the document


def align_values(document: Document, ground_truth: GroundTruth) -> Alignment:
    """Annotate the occurrences in `document` of the values in `ground_truth`.

    Dates, amounts and short invoice numbers also occur by chance, so only their occurrences after a label of
    the field count. If there is none, the last occurrence of an amount counts, or the first of another field.
    """
    segments = segment(document, min_length=0, max_length=1000)
    # The ground truth resolves ambiguous dates, so both orders of day and month may match.
    locale = replace(infer_locale(document.text), is_day_first=None)
    occurrences = {
        field: _find_occurrences(field, ground_truth.get(field, ()), segments, locale) for field in FIELDS
    }
    selected = {
        field: [
            offsets
            for offsets, is_labelled in occurrences[field].items()
            if is_labelled or not _requires_label(field, offsets)
        ]
        for field in FIELDS
    }
    for field in FIELDS:
        if occurrences[field] and not selected[field]:
            used = {offsets for field_offsets in selected.values() for offsets in field_offsets}
            unused = [offsets for offsets in occurrences[field] if offsets not in used]
            from_top = sorted(
                unused or occurrences[field], key=lambda offsets: _get_position(document, offsets)
            )
            selected[field] = [from_top[-1] if field in AMOUNT_FIELDS else from_top[0]]
    return Alignment(
        annotations=tuple(FieldAnnotation(field, offsets) for field in FIELDS for offsets in selected[field]),
        missing_fields=tuple(field for field in FIELDS if ground_truth.get(field) and not selected[field]),
    )


def _requires_label(field: str, offsets: _Offsets) -> bool:
    if field == "invoice_number":
        return len(offsets) < _MIN_UNLABELLED_NUMBER_LENGTH
    return field in (*DATE_FIELDS, *AMOUNT_FIELDS)


def _get_position(document: Document, offsets: _Offsets) -> tuple[int, float]:
    page, box = document.locate(offsets)
    return page, box.top


def _find_occurrences(
    field: str, values: tuple[str, ...], segments: list[Segment], locale: DocumentLocale
) -> dict[_Offsets, bool]:
    """Map each occurrence of one of `values` to whether it follows a label of `field` in some segment."""
    is_labelled: dict[_Offsets, bool] = {}
    for value in values:
        for text_segment in segments:
            previous_end = 0
            spans = _find_value_spans(field, value, text_segment.text, locale)
            for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
                if start < previous_end:
                    continue
                previous_end = end
                offsets = text_segment.get_offsets(start, end)
                if not is_labelled.get(offsets):
                    is_labelled[offsets] = field in match_last_label(text_segment.text[:start])
    return is_labelled


def _find_value_spans(field: str, value: str, text: str, locale: DocumentLocale) -> Iterator[tuple[int, int]]:
    if field in (*DATE_FIELDS, *AMOUNT_FIELDS):
        for pattern in dates.PATTERNS if field in DATE_FIELDS else amounts.PATTERNS:
            for match in pattern.finditer(text):
                if value in parse_value(field, match["value"], locale).interpretations:
                    yield match.span("value")
    else:
        # Each character maps to one character, so that the spans are also valid for `text`.
        normalized = "".join(char if char == "ß" else (normalize_text(char) or " ")[0] for char in text)
        for match in _compile_value_pattern(field, value).finditer(normalized):
            yield match.span()


def _compile_value_pattern(field: str, value: str) -> re.Pattern[str]:
    """Return a pattern for `value` with any spacing, OCR errors in a code, and any punctuation in a name."""
    confusions = _OCR_CONFUSIONS if field in ("iban", "communication") else {}
    gap = " ?" if field == "invoice_number" else r"[\W_]{0,4}"
    unit_patterns = {"ss": f"(?:s{gap}s|ß)", **confusions}
    units = re.findall("ss|.", get_comparison_key(field, value)) or ["\0"]  # an empty key matches nothing
    body = gap.join(unit_patterns.get(unit, re.escape(unit)) for unit in units)
    if field == "invoice_number":
        return re.compile(rf"(?<![a-z\d])(?<!\d[.,/-]){body}(?!\w|[.,/-]\d)")
    if field == "iban":
        return re.compile(f"(?i){body}")
    if field == "communication":
        return re.compile(rf"(?i)(?:[+*]+ ?)?{body}(?: ?[+*]+)?")
    final_punctuation = re.escape(value[-1]) + "?" if value[-1] in ".)" else ""
    return re.compile(rf"(?i)(?<![\w@.]){body}(?![\w@]|\.[a-z]{{2}}){final_punctuation}")
