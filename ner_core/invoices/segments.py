"""Segments: short texts that hold a value together with its label (TL 4.1.3).

Phrases that continue one another form a text block. A segment is a block, preceded by the label to its left
and a tab, and by the heading above it and a line break. So one label may be in several segments.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ner_core.data.types import Sentence, Span
from ner_core.invoices.document import Box, Document, FieldAnnotation, union_boxes
from ner_core.invoices.locales import normalize_text
from ner_core.invoices.parsers.amounts import CURRENCY
from ner_core.invoices.parsers.codes import is_wrapped_iban
from ner_core.invoices.parsers.dates import is_calendar_word
from ner_core.invoices.phrases import NO_OFFSET, OffsetWord, Phrase, find_phrases

_MAX_CONTEXT_LENGTH = 48  # of a label or a heading, in characters
_MAX_LABEL_DISTANCE = 8  # in phrases
# Fractions of the text's height. The first bands are narrow, because the seller is usually there.
_BAND_BOUNDARIES = (0.03, 0.12, 0.3, 0.85)
_BRITISH_POSTCODE = re.compile(r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}")  # often alone on its line
_ALPHABETIC_WORD = re.compile(r"(?<![\w/-])[^\W\d_]{3,}(?![\w/-]*\d)")


class _BlockItem(NamedTuple):
    separator: str  # the white space between the previous phrase and this one
    phrase: Phrase


type _TextBlock = list[_BlockItem]


@dataclass(frozen=True)
class Segment:
    text: str
    offsets: tuple[int, ...]  # of each character in `Document.text`; `NO_OFFSET` for white space
    page: int
    zone: str = ""  # its region of the page; saved models store these strings as tokens

    def get_offsets(self, start: int, end: int) -> tuple[int, ...]:
        """Return the offsets of `text[start:end]`, without white space."""
        return tuple(offset for offset in self.offsets[start:end] if offset != NO_OFFSET)

    def find_spans(self, annotations: Iterable[FieldAnnotation]) -> tuple[Span, ...]:
        """Return a span for each of `annotations` that is complete and contiguous in this segment.

        Of two that overlap, the first is kept.
        """
        spans: list[Span] = []
        for field, offsets in annotations:
            if offsets[0] in self.offsets and offsets[-1] in self.offsets:
                start, end = self.offsets.index(offsets[0]), self.offsets.index(offsets[-1]) + 1
                has_overlap = any(span.start < end and start < span.end for span in spans)
                if not has_overlap and self.get_offsets(start, end) == offsets:
                    spans.append(Span(start, end, field))
        return tuple(sorted(spans))

    def to_sentence(self, annotations: Iterable[FieldAnnotation] = ()) -> Sentence:
        """Return the tagger's input, with spans for `annotations`.

        The tokens are the characters, without case or accents, followed by the `zone`.
        """
        tokens = (*map(_normalize_character, self.text), self.zone)
        return Sentence(tokens, self.find_spans(annotations), self.text, _make_token_ranges(len(tokens)))


@lru_cache(maxsize=1024)
def _normalize_character(character: str) -> str:
    return normalize_text(character)[:1] or character


@lru_cache(maxsize=1024)
def _make_token_ranges(token_count: int) -> tuple[tuple[int, int], ...]:
    return tuple((index, index + 1) for index in range(token_count))


def segment(document: Document, *, min_length: int = 16, max_length: int = 160) -> list[Segment]:
    """Return the segments of `document`.

    Args:
        document: The words and their boxes.
        min_length: A shorter segment is extended by the phrases above it, while there are any.
        max_length: A longer segment is split into overlapping windows. Both lengths are in characters.
    """
    if not 0 <= min_length <= max_length or max_length < 1:
        raise ValueError(
            "`max_length` must be at least 1 and `min_length` from 0 to `max_length`, "
            f"got min_length={min_length} and max_length={max_length}"
        )
    words_by_page: dict[int, list[OffsetWord]] = {}
    for offset, (page, word) in zip(document.word_offsets, document.words, strict=True):
        words_by_page.setdefault(page, []).append(OffsetWord(offset, word))
    segments = []
    for page, words in words_by_page.items():
        text_area = union_boxes(word.box for _, word in words)
        for block in _group_phrases(find_phrases(words)):
            text, offsets = _join_with_context(block, min_length)
            zone = _get_zone(block[0].phrase.box, text_area)
            for start, end in _split_windows(text, max_length):
                segments.append(Segment(text[start:end], tuple(offsets[start:end]), page, zone))
    return segments


def _get_zone(box: Box, text_area: Box) -> str:
    """Return the side and the horizontal band of `text_area` in which `box` lies, such as `left 0`."""
    side = "left" if box.left + box.right < text_area.left + text_area.right else "right"
    band = sum(box.top - text_area.top > fraction * text_area.height for fraction in _BAND_BOUNDARIES)
    return f"{side} {band}"


def _group_phrases(phrases: list[Phrase]) -> list[_TextBlock]:
    blocks: list[_TextBlock] = []
    blocks_by_last_phrase: dict[Phrase, _TextBlock] = {}
    for phrase in phrases:
        above, left = phrase.above, phrase.left
        is_labelled = _is_numeric(phrase.text) and bool(_find_label(phrase))
        if above and above in blocks_by_last_phrase and _continues_block(phrase, above, is_labelled):
            block, separator = blocks_by_last_phrase.pop(above), "\n"
        elif (
            is_labelled
            and left
            and left in blocks_by_last_phrase
            and _is_numeric(left.text)
            and not _find_heading(phrase)
        ):
            block, separator = blocks_by_last_phrase.pop(left), "\t"
        else:
            block, separator = [], ""
            blocks.append(block)
        block.append(_BlockItem(separator, phrase))
        blocks_by_last_phrase[phrase] = block
    return blocks


@lru_cache(maxsize=4096)
def _is_numeric(text: str) -> bool:
    """Return whether `text` is a number, code, date or amount without a label."""
    digit_count = sum(map(str.isdigit, text))
    if digit_count > 12:
        return True
    words = (word for word in _ALPHABETIC_WORD.findall(text) if not re.fullmatch(CURRENCY, word))
    return digit_count > 0 and all(map(is_calendar_word, words)) and not _BRITISH_POSTCODE.fullmatch(text)


def _continues_block(phrase: Phrase, above: Phrase, is_labelled: bool) -> bool:
    """Return whether `phrase` is the next line after `above`: close, and aligned left, right or centered."""
    left_shift, right_shift = phrase.box.left - above.box.left, phrase.box.right - above.box.right
    is_aligned = (
        min(abs(left_shift), abs(right_shift), abs(left_shift + right_shift) / 2) < phrase.text_height
    )
    is_close = phrase.box.top - above.box.bottom < phrase.text_height
    return is_close and ((is_aligned and not is_labelled) or is_wrapped_iban(above.text, phrase.text))


def _find_label(phrase: Phrase) -> list[Phrase]:
    """Return the label to the left of `phrase`, followed by the phrases between the two.

    The label of a numeric phrase is the nearest phrase with words. Any other label must end in a colon.
    """
    if not _is_numeric(phrase.text):
        return [phrase.left] if phrase.left and phrase.left.text.endswith(":") else []
    left_phrases: list[Phrase] = []
    left = phrase.left
    while left and len(left_phrases) < _MAX_LABEL_DISTANCE:
        left_phrases.insert(0, left)
        has_words = any(map(str.isalpha, left.text)) and not re.fullmatch(CURRENCY, left.text)
        if left.text == "#" or (has_words and not _is_numeric(left.text)):
            return left_phrases
        left = left.left
    return []


def _find_heading(phrase: Phrase) -> Phrase | None:
    above = phrase.above
    if not above or _is_numeric(above.text):
        return None
    return above if _is_numeric(phrase.text) or len(above.text) < _MAX_CONTEXT_LENGTH / 2 else None


def _join_with_context(block: _TextBlock, min_length: int) -> tuple[str, list[int]]:
    """Return the text of `block` after its label and heading, and the offset of each character."""
    text = "".join(separator + phrase.text for separator, phrase in block)
    offsets: list[int] = []
    for separator, phrase in block:
        offsets += [NO_OFFSET] * len(separator) + phrase.offsets

    def prepend_phrase(phrase: Phrase, separator: str) -> None:
        nonlocal text
        start = 0
        if len(phrase.text) > _MAX_CONTEXT_LENGTH:
            start = phrase.text.find(" ", -_MAX_CONTEXT_LENGTH) + 1
        text = phrase.text[start:] + separator + text
        offsets[:0] = [*phrase.offsets[start:], NO_OFFSET]

    first_phrase = top_phrase = block[0].phrase
    heading = _find_heading(first_phrase)
    while True:
        for phrase in reversed(_find_label(top_phrase)):
            if heading and top_phrase is first_phrase and _is_numeric(phrase.text):
                # This number belongs to another column's heading, so only its tab is kept.
                text = "\t" + text
                offsets.insert(0, NO_OFFSET)
            else:
                prepend_phrase(phrase, "\t")
        if not top_phrase.above or (top_phrase.above is not heading and len(text) >= min_length):
            return text, offsets
        top_phrase = top_phrase.above
        prepend_phrase(top_phrase, "\n")


def _split_windows(text: str, max_length: int) -> Iterator[tuple[int, int]]:
    """Yield ranges of `text` of at most `max_length`, which overlap by about a third of that or more."""
    start = 0
    while len(text) - start > max_length:
        end = _find_last_break(text, start + max_length * 3 // 4, start + max_length)
        yield start, end
        start = _find_last_break(text, start + max_length // 4, end - max_length // 3)
        if text[start].isspace():
            start += 1
    yield start, len(text)


def _find_last_break(text: str, low: int, high: int) -> int:
    """Return the index in (`low`, `high`] of the last line break, else tab, else space; else `high`."""
    indices = (text.rfind(separator, low + 1, high + 1) for separator in "\n\t ")
    return next((index for index in indices if index > 0), high)
