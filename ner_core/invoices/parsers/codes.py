"""Parsing IBANs and structured payment references. An OCR error is corrected only if the checksum holds."""

import re
from functools import cache
from itertools import accumulate

from stdnum import iban, iso11649, numdb
from stdnum.be import ogm_vcs

from ner_core.invoices.parsers.ocr_digits import LETTERS_TO_DIGITS
from ner_core.invoices.parsers.parsed_value import ParsedValue

_DIGITS_TO_LETTERS = str.maketrans("01l582", "OIISBZ")
# The corrections to try, in order, at positions of an IBAN that allow both letters and digits.
_ALPHANUMERIC_CORRECTIONS = (str.maketrans("", ""), str.maketrans("OoIl", "0011"), LETTERS_TO_DIGITS)
_IBAN_START = re.compile(r"(?<![A-Za-z])(?=([A-Z]{2}) ?\d\d)")
_MAX_IBAN_LENGTH_ERROR = 6


@cache
def get_iban_structure(country: str) -> str:
    """Return the class of each character after the code `country`: `n` digit, `a` letter, `c` either.

    The result is empty if the country has no IBAN.
    """
    bban_format = numdb.get("iban").info(country)[0][1].get("bban", "")
    groups = re.findall(r"(\d+)!([nac])", bban_format)
    if not groups:
        return ""
    return "nn" + "".join(character_class * int(count) for count, character_class in groups)


def is_wrapped_iban(line: str, next_line: str) -> bool:
    """Return whether an IBAN starts in `line` and reaches its full length after a word of `next_line`."""
    line_end = line[-45:]
    for match in _IBAN_START.finditer(line_end):
        prefix = line_end[match.start() + 2 :].replace(" ", "")
        expected_length = len(get_iban_structure(match[1]))
        if len(prefix) < expected_length:
            for joined in accumulate(next_line.split()[:8], initial=prefix):
                if re.fullmatch(rf"[A-Z\d]{{{expected_length}}}[.,]?", joined):
                    return True
    return False


def is_plausible_value(field: str, value: str) -> bool:
    """Return whether the invalid `value` may be a mistyped value of `field`, and not another type of code."""
    compact = re.sub(r"[\W_]", "", value).upper()
    if field == "iban":
        structure = get_iban_structure(compact[:2]) if re.match("[A-Z]{2}", compact) else ""
        return bool(structure) and abs(len(compact) - 2 - len(structure)) <= _MAX_IBAN_LENGTH_ERROR
    if field == "communication":
        return bool(re.fullmatch(r"RF\d\w+|\d{11,13}", compact.translate(LETTERS_TO_DIGITS)))
    return True


def parse_iban(text: str) -> ParsedValue:
    """Parse `text` as an IBAN. A leading `IBAN` and a trailing BIC are ignored."""
    unlabelled = re.sub(r"(?i)^\W*IBAN\b|\b(?:BIC|SWIFT)\b.*", "", " ".join(text.split()))
    compact = re.sub(r"[\W_]", "", unlabelled).removeprefix("IBAN")
    country, account = compact[:2], compact[2:]
    if not compact.islower():
        country = country.translate(_DIGITS_TO_LETTERS)
    country = country.upper()
    structure = get_iban_structure(country) if re.fullmatch("[A-Z]{2}", country) else ""
    if not structure:
        problem = "it does not start with the code of a country that has IBANs"
        return ParsedValue(compact.upper() or text, problem)
    if len(account) != len(structure):
        problem = f"an IBAN from {country} has {len(structure) + 2} characters, not {len(compact)}"
        return ParsedValue(compact.upper(), problem)
    for alphanumeric_correction in _ALPHANUMERIC_CORRECTIONS:
        corrections = {"n": LETTERS_TO_DIGITS, "a": _DIGITS_TO_LETTERS, "c": alphanumeric_correction}
        corrected = country + "".join(
            character.translate(corrections[character_class])
            for character, character_class in zip(account, structure, strict=True)
        )
        if iban.is_valid(corrected, check_country=False):
            return ParsedValue(corrected.upper())
    return ParsedValue(compact.upper(), "the IBAN fails its checksum")


def parse_payment_reference(text: str) -> ParsedValue:
    """Parse `text` as a Belgian structured communication or an ISO 11649 creditor reference."""
    compact = re.sub(r"[\W_]", "", text)
    if compact[:2].upper() == "RF":
        for reference in (compact, "RF" + compact[2:].translate(LETTERS_TO_DIGITS)):
            if reference.isascii() and iso11649.is_valid(reference):
                return ParsedValue(reference.upper())
        return ParsedValue(text, "the payment reference fails its checksum")
    digits = compact.translate(LETTERS_TO_DIGITS)
    match = re.fullmatch(r"(\d{3})1?(\d{4})1?(\d{5})", digits, re.ASCII)  # OCR may read a slash as 1
    if not match:
        return ParsedValue(text, "a structured reference has 12 digits, or starts with RF")
    if not ogm_vcs.is_valid("".join(match.groups())):
        return ParsedValue(text, "the payment reference fails its checksum")
    return ParsedValue(f"+++{'/'.join(match.groups())}+++")
