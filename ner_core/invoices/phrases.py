"""Grouping a page's words into phrases: words on one row with no wide gap between them."""

from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from ner_core.invoices.document import Box, Word, union_boxes

NO_OFFSET = -1  # the offset of white space

_MAX_WORD_GAP = 0.9  # in text heights
_MAX_DISTANCE_ABOVE = 4.0  # in text heights
_MAX_PHRASES_SEARCHED = 200  # for the one above; keeps the time linear
_MIN_LETTER_SPACED_LENGTH = 4


class OffsetWord(NamedTuple):
    offset: int  # of its first character in `Document.text`
    word: Word


@dataclass(eq=False)
class Phrase:
    words: list[OffsetWord]
    left: Phrase | None = field(repr=False)  # the nearest phrase to the left
    above: Phrase | None = field(default=None, repr=False)
    box: Box = Box(0, 0, 0, 0)  # noqa: RUF009
    text_height: float = 0.0
    text: str = ""
    offsets: list[int] = field(default_factory=list)  # of each character of `text`


def find_phrases(words: list[OffsetWord]) -> list[Phrase]:
    """Return the phrases of one page's `words`, from the top down. Each comes after its left neighbour."""
    if not words:
        return []
    median_height = median(word.box.height for _, word in words) or 1.0
    phrases = _group_words(words, median_height)
    row_positions: dict[Phrase, float] = {}
    for phrase in phrases:
        phrase.box = union_boxes(word.box for _, word in phrase.words)
        phrase.text_height = max(phrase.box.height, median_height)
        center = (phrase.box.top + phrase.box.bottom) / 2
        row_positions[phrase] = max(center, row_positions[phrase.left]) if phrase.left else center
        _join_words(phrase)
    phrases.sort(key=row_positions.__getitem__)
    for index, phrase in enumerate(phrases):
        phrase.above = _find_phrase_above(phrase, phrases[max(0, index - _MAX_PHRASES_SEARCHED) : index])
    return phrases


def _group_words(words: list[OffsetWord], median_height: float) -> list[Phrase]:
    """Sweep from left to right and link each word to its left neighbour, so that rows may be skewed."""
    phrases: list[Phrase] = []
    rightmost_by_band: dict[int, Phrase] = {}  # a band is a quarter of `median_height` high
    for offset_word in sorted(words, key=lambda offset_word: offset_word.word.box.left):
        left, top, _, bottom = offset_word.word.box
        band = int((top + bottom) / median_height * 2)
        neighbour, neighbour_right, text_height = None, -1e9, median_height
        for nearby_band in range(band - 4, band + 5):
            if nearby_phrase := rightmost_by_band.get(nearby_band):
                box = nearby_phrase.words[-1].word.box
                min_height = min(bottom - top, box.height)
                overlap = min(bottom, box.bottom) - max(top, box.top)
                if box.right > neighbour_right and overlap >= min_height / 2:
                    neighbour, neighbour_right = nearby_phrase, box.right
                    text_height = max(min_height, median_height)
        if neighbour and left - neighbour_right <= _MAX_WORD_GAP * text_height:
            neighbour.words.append(offset_word)
            rightmost_by_band[band] = neighbour
        else:
            phrases.append(Phrase([offset_word], neighbour))
            rightmost_by_band[band] = phrases[-1]
    return phrases


def _find_phrase_above(phrase: Phrase, earlier_phrases: list[Phrase]) -> Phrase | None:
    left, top, right, bottom = phrase.box
    for other in reversed(earlier_phrases):
        if top - other.box.bottom > _MAX_DISTANCE_ABOVE * phrase.text_height:
            break
        if other.box.left < right and left < other.box.right and other.box.bottom < (top + bottom) / 2:
            return other
    return None


def _join_words(phrase: Phrase) -> None:
    """Set the `text` and `offsets` of `phrase`. The characters of a letter-spaced word get no spaces."""
    for is_single_character, group in groupby(phrase.words, key=lambda item: len(item.word.text) == 1):
        words = list(group)
        has_space_before = [True] * len(words)
        if is_single_character and sum(word.text.isalnum() for _, word in words) >= _MIN_LETTER_SPACED_LENGTH:
            gaps = [second.word.box.left - first.word.box.right for first, second in pairwise(words)]
            max_letter_gap = median(gaps) + phrase.text_height / 6
            has_space_before[1:] = [gap > max_letter_gap for gap in gaps]
        for has_space, (offset, word) in zip(has_space_before, words, strict=True):
            if has_space and phrase.text:
                phrase.text += " "
                phrase.offsets.append(NO_OFFSET)
            phrase.text += word.text
            phrase.offsets += range(offset, offset + len(word.text))
