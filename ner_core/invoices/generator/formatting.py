"""Formatting dates, amounts and codes in the style of a template."""

import re
from datetime import date
from functools import cache
from typing import Literal, NamedTuple

from babel.dates import get_day_names, get_month_names

from ner_core.invoices.generator.canvas import annotate_text
from ner_core.invoices.generator.template import Template

_ENGLISH_ORDINAL_SUFFIXES = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


class _Affixes(NamedTuple):
    prefix: str = ""
    suffix: str = ""


def format_code(template: Template, code: str) -> str:
    """Return the IBAN or payment reference `code` with the separators of `template`."""
    if code.startswith("+++"):
        digits = code[3:-3]
        forms = [code, code.replace("+", "*"), f"+++ {digits.replace('/', ' / ')} +++", digits]
        return template.skewed_choice("communication form", forms)
    groups = re.findall(".{1,4}", code)
    forms = [
        " ".join(groups),
        " ".join(groups),
        code,
        code,
        f"{code[:4]} {code[4:12]} {code[12:]}",
        f"{code[:2]} {' '.join(re.findall('.{1,4}', code[2:]))}",
        "-".join(groups),
        ".".join(groups),
    ]
    return template.skewed_choice("code form", forms).strip()


@cache
def load_weekday_names(locale: str) -> dict[int, str]:
    """Return the full names of the weekdays in `locale`, by `date.weekday()`."""
    return dict(get_day_names("wide", locale=locale))


@cache
def _load_month_names(locale: str, width: Literal["wide", "abbreviated"]) -> dict[int, str]:
    return dict(get_month_names(width, locale=locale))


def format_date(template: Template, value: date, *, is_secondary: bool = False) -> str:
    """Format `value` as `template` does. Some have a second format for a date that `is_secondary`."""
    date_formats, language = template.country["date_formats"], template.language
    date_format = template.skewed_choice("date form", date_formats)
    if is_secondary and template.bernoulli("two date forms", 0.2):
        with_month_name = [other for other in date_formats if "{b}" in other.lower()]
        date_format = template.choice("second date form", with_month_name)
    locale = "de_AT" if template.country["locale"] == "de_AT" else language
    if language == "en":
        ordinal_suffix = _ENGLISH_ORDINAL_SUFFIXES.get(value.day, "th")
    else:
        ordinal_suffix = "er" if value.day == 1 else ""
    return date_format.format(
        d=value.day,
        dd=f"{value:%d}",
        o=f"{value.day}{ordinal_suffix}",
        A=load_weekday_names(locale)[value.weekday()],
        m=value.month,
        mm=f"{value:%m}",
        b=_load_month_names(locale, "abbreviated")[value.month],
        B=_load_month_names(locale, "wide")[value.month],
        yy=f"{value:%y}",
        yyyy=value.year,
    )


def format_amount(
    template: Template, cents: int, field: str | None = None, *, omit_currency: bool = False
) -> str:
    """Format an amount.

    Args:
        template: Determines the separators, the currency and the negative format.
        cents: The amount.
        field: If given, the number and its sign are annotated as this field. The annotation includes the
            currency only where that is between the sign and the number.
        omit_currency: Print the number alone.
    """
    thousands_separator, decimal_separator = template.choice("marks", template.country["separators"])
    if not template.bernoulli("grouped", 0.8):
        thousands_separator = ""
    number = f"{abs(cents) / 100:,.2f}".translate(
        {ord(","): thousands_separator, ord("."): decimal_separator}
    )
    if cents % 100 == 0 and template.bernoulli("round amounts", 0.05):
        number = number[:-3] if template.language in ("en", "fr") else number[:-2] + "-"
    prefix, suffix = _Affixes() if omit_currency else _choose_currency_affixes(template)
    if cents < 0:
        patterns = ["-{prefix}{number}", "-{number}", "-{number}"]
        if decimal_separator == ".":
            patterns += ["({prefix}{number})", "{number} CR"]
        else:
            patterns += ["{number}-", "- {number}"]
        pattern = patterns[0] if number.endswith("-") else template.skewed_choice("minus", patterns)
        number = pattern.format(prefix=prefix, number=number)
        if "{prefix}" in pattern:
            prefix = ""
    return prefix + (annotate_text(field, number) if field else number) + suffix


def _choose_currency_affixes(template: Template) -> _Affixes:
    symbol, code = template.choice("currency", template.country["currencies"])
    symbol_before = _Affixes(f"{symbol} " if symbol[0].isalpha() and "$" not in symbol else symbol)
    spaced_prefixes = [_Affixes(f"{symbol} "), _Affixes(), _Affixes(f"{code} ")]
    symbol_after, code_after = _Affixes(suffix=f" {symbol}"), _Affixes(suffix=f" {code}")
    suffixes = [symbol_after, _Affixes(), code_after, _Affixes(suffix=symbol)]
    if template.language == "en":
        symbol_and_code = _Affixes(symbol_before.prefix, code_after.suffix)
        options = [symbol_before, symbol_before, *spaced_prefixes, symbol_and_code, code_after]
    elif template.language == "nl":
        options = [*spaced_prefixes, *suffixes, symbol_before]
    else:
        options = [symbol_after, *suffixes, *spaced_prefixes]
    return template.skewed_choice("currency form", options)


def format_percentage(template: Template, percentage: float) -> str:
    """Format `percentage` with the decimal separator and the percent sign of `template`."""
    number = f"{percentage:.2f}" if template.bernoulli("long rate", 0.15) else f"{percentage:g}"
    _, decimal_separator = template.choice("marks", template.country["separators"])
    return number.replace(".", decimal_separator) + template.skewed_choice("percent", ["%", " %"])
