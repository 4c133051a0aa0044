"""A document as words with boxes. A character's *offset* is its index in `Document.text`."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple


class Box(NamedTuple):
    """A bounding box, measured from the page's top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


def union_boxes(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that contains all `boxes`."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


class Word(NamedTuple):
    text: str  # in a page, never empty and without white space
    box: Box

    def slice_characters(self, start: int, end: int) -> Word:
        """Return `text[start:end]` with its box, assuming that all characters are equally wide."""
        left, top, right, bottom = self.box
        character_width = (right - left) / len(self.text)
        box = Box(left + start * character_width, top, left + end * character_width, bottom)
        return Word(self.text[start:end], box)


class PageWord(NamedTuple):
    page: int  # from 1
    word: Word


class Location(NamedTuple):
    page: int  # from 1
    box: Box


class FieldAnnotation(NamedTuple):
    """One occurrence of a field's true value."""

    field: str
    offsets: tuple[int, ...]  # of its characters, without white space


@dataclass(frozen=True)
class Page:
    """The size and the boxes are those of the file's page after a clockwise `rotation`, in degrees."""

    width: float
    height: float
    words: tuple[Word, ...]
    rotation: float = 0.0


@dataclass(frozen=True)
class Document:
    pages: tuple[Page, ...]

    @cached_property
    def words(self) -> list[PageWord]:
        """The words of all pages, in the file's order."""
        return [PageWord(number, word) for number, page in enumerate(self.pages, 1) for word in page.words]

    @cached_property
    def text(self) -> str:
        """The texts of `words`, joined by single spaces."""
        return " ".join(word.text for _, word in self.words)

    @cached_property
    def word_offsets(self) -> list[int]:
        """The offset of the first character of each of `words`."""
        return list(accumulate((len(word.text) + 1 for _, word in self.words), initial=0))[:-1]

    def locate(self, offsets: Iterable[int]) -> Location:
        """Return the page of the first of `offsets`, and the box of those that are on that page."""
        locations = [self._locate_character(offset) for offset in offsets]
        first_page = locations[0].page
        return Location(first_page, union_boxes(box for page, box in locations if page == first_page))

    def _locate_character(self, offset: int) -> Location:
        word_index = bisect_right(self.word_offsets, offset) - 1
        page, word = self.words[word_index]
        start = offset - self.word_offsets[word_index]
        return Location(page, word.slice_characters(start, start + 1).box)
