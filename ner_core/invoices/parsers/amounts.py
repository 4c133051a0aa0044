"""Parsing amounts to a decimal point and two decimals."""

import re
from decimal import Decimal

from ner_core.invoices.parsers.ocr_digits import correct_ocr_digits
from ner_core.invoices.parsers.parsed_value import ParsedValue

_CURRENCY_CODES = (
    "EUR|USD|GBP|CHF|CAD|AUD|NZD|SGD|HKD|INR|ZAR|MYR|SEK|NOK|DKK|PLN|CZK|JPY|AED|[Ee]uros?|EURO|RM"
)
CURRENCY = rf"(?:(?:US|CA|AU|NZ|HK|[ACS])?\$|[€£¥₹]|{_CURRENCY_CODES}|Rs\.?|Fr\.)"

_ASCII_PUNCTUATION = str.maketrans("−–—‑’‘`", "----'''")
_INTEGER = r"(?:\d+|[1-9]\d{0,2}(?P<group>[.,'])(?:\d{2,3}(?P=group))*\d{3})"
_DECIMALS = r"(?!(?P=group))(?P<separator>[.,])(?P<decimals>\d+)"
_NUMBER = re.compile(rf"(?P<minus>-)?(?P<integer>{_INTEGER})?(?:{_DECIMALS})?[.,]?(?P<credit>-|C[Rr])?")
_MAX_NUMBER_LENGTH = 23

_PUNCTUATED_NUMBER = r"\d+(?:[.,'’]\d{2,3})*(?:[.,€] ?\d\d?|[.,][-–]{1,2})?"
_SPACE_GROUPED_NUMBER = r"\d{1,3}(?:[.,]? \d{3})+(?:[.,]\d\d)?"
_NOT_AFTER_GROUP = r"(?!(?<=\d )(?<![.,]\d\d )\d{3}\b)"  # excludes the 210,00 of 1 210,00
# In running text, the group `value` matches a possible amount with its sign. Matches may overlap.
PATTERNS = [
    re.compile(rf"(?<![\d/])(?<!\d[.,'’-]){_NOT_AFTER_GROUP}(?=(?P<value>{signed_number})(?![.,/]?\d| ?%))")
    for number in (_SPACE_GROUPED_NUMBER, _PUNCTUATED_NUMBER)
    for signed_number in (
        rf"\({CURRENCY}? ?{number} ?{CURRENCY}?\)",
        rf"[-−–] ?{CURRENCY}? ?{number}",
        rf"{number}(?:-| ?CR\b)",
        number,
    )
]


def parse_amount(text: str, decimal_separator: str | None) -> ParsedValue:
    """Parse `text` as an amount. The document's `decimal_separator` resolves one such as `1.250`."""
    match = _match_number(text)
    if not match or not (match["integer"] or match["decimals"]):
        return ParsedValue(text, "it is not an amount")
    integer, decimals = match["integer"] or "0", match["decimals"] or ""
    is_negative = bool(match["minus"] or match["credit"])
    if len(decimals) == 3 and re.fullmatch(r"[1-9]\d{0,2}", integer):
        as_thousands = _format_amount(integer + decimals, "", is_negative)
        if decimal_separator and match["separator"] != decimal_separator:
            return ParsedValue(as_thousands)
        alternatives = (as_thousands, _format_amount(integer, decimals, is_negative))
        return ParsedValue(text, f"the decimal mark is unclear: {' or '.join(alternatives)}", alternatives)
    if len(decimals.rstrip("0")) > 2:
        return ParsedValue(text, "it has more than two decimals")
    return ParsedValue(_format_amount(integer, decimals, is_negative))


def _match_number(text: str) -> re.Match[str] | None:
    """Remove currencies, tax abbreviations and spaces from `text`, and match the rest as `_NUMBER`."""
    text = text.translate(_ASCII_PUNCTUATION)
    if not re.search(r"[.,]\d\d\b", text):
        text = re.sub(r"(?<=\d) ?€ ?(?=\d\d\b)", ",", text)  # 49€90
    text = re.sub(rf"{CURRENCY}|\b(?:TTC|HT|TVAC|HTVA|DR)\b|[*:=+]", " ", text)
    text = re.sub(r"(?<=\d)([.,])-+", r"\g<1>00", "".join(correct_ocr_digits(text).split()))  # 75,-
    if len(text) > _MAX_NUMBER_LENGTH:
        return None
    return _NUMBER.fullmatch(re.sub(r"^\((.*)\)$", r"-\1", text))


def _format_amount(integer: str, decimals: str, is_negative: bool) -> str:
    number = Decimal(re.sub(r"\D", "", integer) + "." + decimals.rstrip("0").ljust(2, "0"))
    return f"-{number}" if is_negative and number else str(number)
