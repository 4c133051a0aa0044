"""Pages from plain text."""

import re

from ner_core.invoices.document import Box, Page, Word
from ner_core.invoices.readers import limits

# Plain text gets the boxes of 10-point Courier.
_CHARACTER_WIDTH = 6
_CHARACTER_HEIGHT = 10
_LINE_HEIGHT = 12
_MIN_COLUMN_COUNT = 80
_WORD = re.compile(r"[^\s\x00-\x1f\u200b\ufeff\ud800-\udfff]+")


def split_words(text: str, box: Box) -> list[Word]:
    """Return the words of the line `text`, each with its proportional part of `box`."""
    line = Word(text, box)
    return [line.slice_characters(*match.span()) for match in _WORD.finditer(text)]


def parse_text_pages(text: str) -> list[Page]:
    """Return the pages of `text`, with its columns preserved. A form feed starts a page."""
    limits.check_limit(len(text), limits.MAX_CHARACTERS, "characters")
    page_texts = text.rstrip().split("\f")
    limits.check_limit(len(page_texts), limits.MAX_PAGES, "pages")
    return [_parse_page(page_text) for page_text in page_texts]


def _parse_page(text: str) -> Page:
    # The added space makes every tab at least two columns wide, which separates phrases.
    lines = [line.replace("\t", " \t").expandtabs() for line in text.splitlines()] or [""]
    words: list[Word] = []
    for line_index, line in enumerate(lines):
        top = line_index * _LINE_HEIGHT
        words += split_words(line, Box(0, top, len(line) * _CHARACTER_WIDTH, top + _CHARACTER_HEIGHT))
    column_count = max(_MIN_COLUMN_COUNT, *map(len, lines))
    return Page(column_count * _CHARACTER_WIDTH, len(lines) * _LINE_HEIGHT, tuple(words))
