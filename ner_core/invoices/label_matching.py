"""Recognising the printed labels of fields, such as "Due date", from the phrases in `locales`."""

import re
from functools import cache

from ner_core.invoices import locales

_SEARCHED_CHARACTER_COUNT = 80


def match_last_label(text: str) -> set[str]:
    """Return the fields, and other label keys, that the last known label in `text` may introduce."""
    labels = _compile_label_pattern().findall(_normalize_label(text[-_SEARCHED_CHARACTER_COUNT:]))
    if not labels:
        return set()
    fields = _load_label_fields()[labels[-1]]
    if "invoice_number" in fields:  # an unlabelled date after the title is the invoice date
        return fields | {"invoice_date"}
    return fields


def _normalize_label(text: str) -> str:
    return " ".join(re.findall(r"[a-z]+|#", locales.normalize_text(text)))


@cache
def _load_label_fields() -> dict[str, set[str]]:
    field_by_key = locales.load_table("locale_hints")["label_fields"]
    fields_by_label: dict[str, set[str]] = {}
    for language in locales.LANGUAGES:
        for key, phrases in locales.load_phrases(language, "labels").items():
            for phrase in phrases:
                if label := _normalize_label(re.sub(r"\{\w+\}", "", phrase)):
                    fields_by_label.setdefault(label, set()).add(field_by_key.get(key, key))
    return fields_by_label


@cache
def _compile_label_pattern() -> re.Pattern[str]:
    longest_first = sorted(_load_label_fields(), key=len, reverse=True)
    return re.compile(rf"(?<![a-z])(?:{'|'.join(longest_first)})(?![a-z])")
