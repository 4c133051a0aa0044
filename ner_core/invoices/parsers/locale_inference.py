"""Inferring the order of day and month, and the decimal separator, from a document's whole text.

In this module an *order* is a value of `DocumentLocale.is_day_first`.
"""

import re
from collections import Counter
from functools import cache
from itertools import combinations

from ner_core.invoices import locales
from ner_core.invoices.parsers import dates
from ner_core.invoices.parsers.dates import parse_date_candidates
from ner_core.invoices.parsers.parsed_value import DocumentLocale

_NUMERIC_DATE = re.compile(rf"(?<![\w/.-]){dates.NUMERIC_DATE}(?![\d/-]|\.\d)")
_YEAR_FIRST_DATE = re.compile(r"(?<![\w/.-])20\d\d-\d\d-\d\d(?![\w/-])")
_DECIMAL_SEPARATOR = re.compile(r"(?<![\w.,/-])-?\d+(?:[.,']\d{3})*([.,])\d\d(?![.,/-]?\d|\.\s\d{4}| ?%)")
_PAYMENT_TERM = re.compile(r"(?i)\bnet ?(\d{1,3})\b|\b(\d{1,3}) (?:days|dagen|jours|tage)")
_MAX_COMPARED_DATES = 200  # all their pairs are compared


def infer_locale(text: str) -> DocumentLocale:
    """Infer the locale of `text` from its dates and amounts, else its language, else its country."""
    language_locale = DocumentLocale.from_language(_detect_language(text))
    orders = _find_unambiguous_orders(text) or _find_corroborated_orders(text)
    if orders:
        is_day_first = _get_single_element(orders)
    elif language_locale.is_day_first is not None:
        is_day_first = language_locale.is_day_first
    else:
        is_day_first = _get_single_element(_find_country_orders(text))

    if counts := Counter(_DECIMAL_SEPARATOR.findall(text)):
        dominant = {separator for separator, count in counts.items() if count > counts.total() * 2 / 3}
        decimal_separator = _get_single_element(dominant)
    else:
        decimal_separator = language_locale.decimal_separator
    return DocumentLocale(is_day_first, decimal_separator, _is_year_day_month(text))


def infer_locale_from_numbers(text: str) -> DocumentLocale:
    """Return the locale on which all unambiguous dates and amounts in `text` agree."""
    return DocumentLocale(
        is_day_first=_get_single_element(_find_unambiguous_orders(text)),
        decimal_separator=_get_single_element(set(_DECIMAL_SEPARATOR.findall(text))),
    )


def _is_year_day_month(text: str) -> bool:
    """Return whether some date is valid only as year-day-month, and none only as year-month-day."""
    date_texts = set(_YEAR_FIRST_DATE.findall(text))
    valid = {date_text for date_text in date_texts if parse_date_candidates(date_text)}
    valid_if_swapped = {
        date_text for date_text in date_texts if parse_date_candidates(dates.swap_day_and_month(date_text))
    }
    return valid < valid_if_swapped


def _detect_language(text: str) -> str | None:
    words = set(re.findall(r"[^\W\d]+", text.lower()))
    counts = {language: len(words & keywords) for language, keywords in _load_language_keywords().items()}
    max_count = max(counts.values())
    return _get_single_element({language for language, count in counts.items() if count == max_count})


@cache
def _load_language_keywords() -> dict[str, set[str]]:
    return {
        language: {*words.split(), *locales.normalize_text(words).split()}
        for language, words in locales.load_table("locale_hints")["words"].items()
    }


def _find_unambiguous_orders(text: str) -> set[bool]:
    """Return the orders of the numeric dates that are valid in only one order."""
    orders: set[bool] = set()
    for match in _NUMERIC_DATE.finditer(text):
        candidates = parse_date_candidates(match[0])
        if len(candidates) == 1:
            orders.update(order for order in candidates if order is not None)
    return orders


def _find_corroborated_orders(text: str) -> set[bool]:
    """Return the order that other text corroborates, if there is exactly one.

    An order is corroborated if an ambiguous date then equals an unambiguous one, or if two dates then differ
    by the payment term.
    """
    date_texts = {match[0] for match in _NUMERIC_DATE.finditer(text)}
    numeric_dates = [parse_date_candidates(date_text) for date_text in date_texts]
    ambiguous_dates = [candidates for candidates in numeric_dates if len(set(candidates.values())) > 1]
    if not ambiguous_dates:
        return set()
    other_texts = (match["value"] for pattern in dates.PATTERNS[:3] for match in pattern.finditer(text))
    unambiguous_dates = {
        candidates[None] for candidates in map(parse_date_candidates, other_texts) if None in candidates
    }
    payment_terms = {int(net_days or days) for net_days, days in _PAYMENT_TERM.findall(text)} - {0}
    orders = set()
    for order in (True, False):
        sorted_dates = sorted({candidates[order] for candidates in numeric_dates if order in candidates})
        pairs = combinations(sorted_dates[:_MAX_COMPARED_DATES], 2)
        matches_term = any((later - earlier).days in payment_terms for earlier, later in pairs)
        if matches_term or any(candidates[order] in unambiguous_dates for candidates in ambiguous_dates):
            orders.add(order)
    return orders if len(orders) == 1 else set()


def _find_country_orders(text: str) -> set[bool]:
    """Return the orders that currencies, postcodes and country names in `text` indicate."""
    patterns = locales.load_table("locale_hints")["date_order"]
    return {name == "day_first" for name, pattern in patterns.items() if re.search(pattern, text)}


def _get_single_element[T](elements: set[T]) -> T | None:
    return next(iter(elements)) if len(elements) == 1 else None
