"""Parsing dates to ISO 8601."""

import re
from datetime import date
from functools import cache

from babel.dates import get_day_names, get_month_names

from ner_core.invoices.locales import LANGUAGES, normalize_text
from ner_core.invoices.parsers.ocr_digits import OCR_DIGIT, correct_ocr_digits
from ner_core.invoices.parsers.parsed_value import DocumentLocale, ParsedValue

# A text's possible dates, by whether the day comes first. The key is None if the text fixes the order.
type DateCandidates = dict[bool | None, date]

_DAY = rf"{OCR_DIGIT}{{1,2}}(?:st|nd|rd|th|er|ste|de|e)?"
_MONTH = r"[^\W\d_]{3,10}\.?"
_YEAR = rf"(?:(?:19|2[0O]){OCR_DIGIT}{{2}}|['’‘]?\d\d(?!:))"
_SEPARATOR = r"[ \n]?[-/.,]?[ \n]?"

NUMERIC_DATE = r"\d{1,4} ?(?P<separator>[-/.]) ?\d{1,2} ?(?P=separator) ?(?:\d{4}|\d{1,2})"
# In running text, the group `value` matches a possible date. Matches may overlap.
PATTERNS = [
    re.compile(rf"(?<![\d])(?=(?P<value>{pattern})(?!\d))", re.IGNORECASE)
    for pattern in (
        NUMERIC_DATE.replace(r"\d", OCR_DIGIT),
        rf"{_DAY}(?: of)?{_SEPARATOR}{_MONTH}{_SEPARATOR}{_YEAR}",
        rf"\b{_MONTH}{_SEPARATOR}{_DAY}(?:, ?|[-/. \n]){_YEAR}",
        rf"\d{{4}}{_SEPARATOR}{_MONTH}{_SEPARATOR}\d\d?",
        r"\d{8}|\d\d \d\d \d{4}",
    )
]


def parse_date(text: str, locale: DocumentLocale) -> ParsedValue:
    """Parse `text` as a date. `locale` resolves the order of day and month."""
    candidates = parse_date_candidates(swap_day_and_month(text) if locale.is_year_day_month else text)
    if not candidates:
        return ParsedValue(text, "it is not a whole date with day, month and year")
    if locale.is_day_first in candidates:
        return ParsedValue(candidates[locale.is_day_first].isoformat())
    alternatives = tuple(dict.fromkeys(candidate.isoformat() for candidate in candidates.values()))
    if len(alternatives) == 1:
        return ParsedValue(alternatives[0])
    problem = f"the order of day and month is unclear: {' or '.join(alternatives)}"
    return ParsedValue(text, problem, alternatives)


def parse_date_candidates(text: str) -> DateCandidates:
    """Return the valid dates that `text` may denote. A time of day is ignored."""
    text = re.sub(r"(?:(?<=\d)T|\b)\d\d?:\d\d(?::\d\d)?.*", "", text)
    text = normalize_text(correct_ocr_digits(" ".join(text.split())))
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)(?=[a-z]{3})", " ", text)  # 16thNovember
    if re.fullmatch(r"[\d ]+([-/.])[\d ]+\1[\d ]+", text):
        text = text.replace(" ", "")
    numbers = re.findall(r"\d+", text)
    if sum(map(len, numbers)) > 8:
        return {}
    month_numbers = _load_month_numbers()
    months = [month_numbers[word] for word in re.findall(r"[a-z]+", text) if word in month_numbers]

    candidates: dict[bool | None, date | None] = {}
    if months and len(numbers) == 2:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        # The last name is the month, since "mar." is also the French abbreviation of Tuesday.
        candidates[None] = _make_date(year, months[-1], day)
    elif not months and len(numbers) == 1 and len(digits := numbers[0]) == 8:
        year_first = parse_date_candidates(f"{digits[:4]}-{digits[4:6]}-{digits[6:]}")
        return year_first or parse_date_candidates(f"{digits[:2]}-{digits[2:4]}-{digits[4:]}")
    elif not months and len(numbers) == 3:
        first, second, third = numbers
        if len(first) == 4:
            candidates[None] = _make_date(first, second, third)
        else:
            candidates[True] = _make_date(third, second, first)
            candidates[False] = _make_date(third, first, second)
    return {is_day_first: candidate for is_day_first, candidate in candidates.items() if candidate}


def swap_day_and_month(text: str) -> str:
    """Rewrite each year-day-month date in `text`, which some programs print, as year-month-day."""
    return re.sub(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)(?!\d)", r"\1-\3-\2", text)


def is_calendar_word(word: str) -> bool:
    """Return whether `word` is the full or abbreviated name of a month or a weekday."""
    normalized = normalize_text(word)
    return normalized in _load_month_numbers() or normalized in _load_weekday_names()


def _make_date(year: str, month: str | int, day: str) -> date | None:
    """Return None unless the date exists and is from 1950 to 2099. A two-digit `year` is 1970 to 2069."""
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if full_year < 70 else 1900
    if not 1950 <= full_year < 2100:
        return None
    try:
        return date(full_year, int(month), int(day))
    except ValueError:
        return None


@cache
def _load_month_numbers() -> dict[str, int]:
    """Map the names and abbreviations of months, and their unambiguous prefixes, to numbers from 1."""
    months_by_prefix: dict[str, set[int]] = {"maerz": {3}, "mrz": {3}}
    for locale in (*LANGUAGES, "de_AT"):
        for names in (get_month_names("wide", locale=locale), get_month_names("abbreviated", locale=locale)):
            for month, name in names.items():
                for end in range(3, len(name) + 1):
                    months_by_prefix.setdefault(normalize_text(name[:end]).rstrip("."), set()).add(month)
    return {prefix: min(months) for prefix, months in months_by_prefix.items() if len(months) == 1}


@cache
def _load_weekday_names() -> set[str]:
    names = (name for locale in LANGUAGES for name in get_day_names("wide", locale=locale).values())
    return {normalize_text(form) for name in names for form in (name, name[:3])}
