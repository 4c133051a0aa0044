"""Pages from JSON: `{"pages": [{"width", "height", "words": [{"text", "box"}]}]}`."""

import json
from typing import Any

from ner_core.errors import InputError
from ner_core.invoices.document import Box, Page, Word
from ner_core.invoices.readers import limits
from ner_core.invoices.readers.plain_text import split_words


def parse_json_pages(text: str) -> list[Page]:
    """Return the pages of the JSON document `text`. An entry of `words` may hold several words."""
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"the file is not valid JSON: {error.msg}", line=error.lineno) from None
    except RecursionError, ValueError:
        raise InputError("the JSON is nested too deeply, or has a number with too many digits") from None
    raw_pages = _get_member(content, "pages", list, "the document")
    limits.check_limit(len(raw_pages), limits.MAX_PAGES, "pages")
    pages, character_count = [], 0
    for page_number, raw_page in enumerate(raw_pages, 1):
        words: list[Word] = []
        for word_number, raw_word in enumerate(
            _get_member(raw_page, "words", list, f"page {page_number}"), 1
        ):
            location = f"word {word_number} of page {page_number}"
            word_text = _get_member(raw_word, "text", str, location)
            box = _parse_box(_get_member(raw_word, "box", list, location), location)
            character_count += len(word_text) + 1
            limits.check_limit(character_count, limits.MAX_CHARACTERS, "characters")
            words += split_words(word_text, box)
        if not all(_is_number(raw_page.get(key)) and raw_page[key] > 0 for key in ("width", "height")):
            raise InputError(f'page {page_number} needs a "width" and a "height" above 0')
        pages.append(Page(raw_page["width"], raw_page["height"], tuple(words)))
    return pages


def _parse_box(coordinates: list[Any], location: str) -> Box:
    if len(coordinates) == 4 and all(map(_is_number, coordinates)):
        box = Box(*coordinates)
        if box.width >= 0 and box.height >= 0:
            return box
    raise InputError(f"the box of {location} must be four numbers: left, top, right, bottom")


def _get_member(parent: object, key: str, expected_type: type, location: str) -> Any:
    if not isinstance(parent, dict) or not isinstance(parent.get(key), expected_type):
        raise InputError(f'{location} needs "{key}", a {"string" if expected_type is str else "list"}')
    return parent[key]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e9
