"""Correcting digits that OCR reads as letters."""

import re

OCR_DIGIT = r"[\dOoIl]"
LETTERS_TO_DIGITS = str.maketrans("OoQDIilL|SsBZz", "00001111155822")


def correct_ocr_digits(text: str) -> str:
    """Replace letters in `text` by the digits that they resemble, in numbers that have no other letters."""

    def correct_match(match: re.Match[str]) -> str:
        return match[0].translate(LETTERS_TO_DIGITS) if any(map(str.isdigit, match[0])) else match[0]

    return re.sub(r"(?<![^\W\d])[\dOoIlSB][\dOoIlSB.,/-]*(?![^\W\d])", correct_match, text)
