"""From printed text to normalised values."""

import re

from ner_core.invoices.fields import AMOUNT_FIELDS, DATE_FIELDS, FIELDS
from ner_core.invoices.locales import normalize_text
from ner_core.invoices.parsers.amounts import parse_amount
from ner_core.invoices.parsers.codes import parse_iban, parse_payment_reference
from ner_core.invoices.parsers.dates import parse_date
from ner_core.invoices.parsers.locale_inference import infer_locale
from ner_core.invoices.parsers.parsed_value import DocumentLocale, ParsedValue

__all__ = ["DocumentLocale", "ParsedValue", "get_comparison_key", "infer_locale", "parse_value"]

_NUMBER_SIGN = re.compile(r"(?i)^(?:n[or](?:\.|(?=[ :]))|n ?[°º]|#)?[ :#]*")
_SEPARATORS = " ,;:|·•–-"  # stripped from both ends of a value


def parse_value(field: str, text: str, locale: DocumentLocale) -> ParsedValue:
    """Parse `text` as a value of `field`. `locale` resolves ambiguous dates and amounts."""
    if field not in FIELDS:
        raise ValueError(f"`field` must be one of {', '.join(FIELDS)}, got {field!r}")
    single_line = " ".join(text.split())
    if field in DATE_FIELDS:
        return parse_date(single_line, locale)
    if field in AMOUNT_FIELDS:
        return parse_amount(single_line, locale.decimal_separator)
    if field == "iban":
        return parse_iban(single_line)
    if field == "communication":
        return parse_payment_reference(single_line)
    if field == "invoice_number":
        unwrapped = re.sub(r"(?<=[-/])\n", "", text).strip()
        value = _NUMBER_SIGN.sub("", unwrapped, count=1).strip(_SEPARATORS + ".")
    elif field == "seller_address":
        lines = (line.strip(_SEPARATORS) for line in re.split(r"[\n\t|·•]| [-–] ", text))
        value = ", ".join(line for line in lines if line)
    else:
        value = single_line.strip(_SEPARATORS)
    if not any(map(str.isalnum, value)):
        return ParsedValue(single_line, "it has no letter or digit")
    return ParsedValue(" ".join(value.split()))


def get_comparison_key(field: str, value: str) -> str:
    """Return the key by which a normalised `value` of `field` is compared with another.

    Case, accents and white space are ignored. So is punctuation, except in dates, amounts and invoice
    numbers.
    """
    if field in (*DATE_FIELDS, *AMOUNT_FIELDS):
        return value
    return re.sub(r"\s" if field == "invoice_number" else r"[\W_]", "", normalize_text(value))
