"""The normal form of raw text that is tokenized, with a map from its offsets to those of the original."""

import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from itertools import chain

type Offsets = tuple[int, int]  # start and end, in code points

# Hyphen, non-breaking hyphen, figure dash, minus sign, and the small and fullwidth hyphen-minus.
_HYPHEN = re.compile("[\u2010\u2011\u2012\u2212\ufe63\uff0d]")
# Soft hyphen, direction controls, word joiner and byte-order mark; and the zero-width space, except after
# Thai, Lao, Myanmar and Khmer, where it separates words. The joiners U+200C and U+200D change what is shown,
# and so does a soft hyphen at the end of a line.
_INVISIBLE = re.compile(
    "[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]"
    "(?<![\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]\u200b)(?!(?<=\xad)[\r\n])"
)
_TRAILING_JAMO = "\u1160-\u11ff"  # the vowels and final consonants of decomposed Hangul


class MappedText:
    """`text` is `original` with each match of `pattern` replaced by `replace(match)`.

    A replacement is at most as long as its match, so that distinct offsets stay distinct.
    """

    def __init__(self, original: str, pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str]):
        # From `_starts[i]` on, a start offset moves by `_shifts[i + 1]`; likewise for `_ends`.
        self._starts, self._ends, self._shifts = array("q"), array("q"), array("q", [0])

        def replace_and_record(match: re.Match[str]) -> str:
            replacement = replace(match)
            if removed_count := len(match[0]) - len(replacement):
                self._shifts.append(self._shifts[-1] + removed_count)
                end = match.end() - self._shifts[-1]
                self._starts.append(end)
                self._ends.append(end if replacement else end + 1)  # a range never ends in deleted text
            return replacement

        self.text = pattern.sub(replace_and_record, original)

    def map_to_original(self, offsets: list[Offsets]) -> list[Offsets]:
        """Convert `offsets` in `text` to offsets in the original."""
        starts, ends, shifts = self._starts, self._ends, self._shifts
        if not starts:
            return offsets
        return [
            (start + shifts[bisect_right(starts, start)], end + shifts[bisect_right(ends, end)])
            for start, end in offsets
        ]


def replace_hyphens(text: str) -> str:
    """Replace each look-alike of the ASCII hyphen in `text` with it. Offsets do not change."""
    return _HYPHEN.sub("-", text)


def remove_invisible(text: str) -> str:
    """Return `text` without the format characters that are not shown, such as the soft hyphen."""
    return _INVISIBLE.sub("", text)


def compose(text: str) -> MappedText | None:
    """Return `text` in NFC and without invisible characters, or None if it is in that form already."""
    if text.isascii() or (not _INVISIBLE.search(text) and unicodedata.is_normalized("NFC", text)):
        return None
    return MappedText(text, _compile_cluster_pattern(), _compose_cluster)


@cache
def get_combining_marks() -> str:
    """Return the characters of Unicode's category M, such as accents and vowel signs."""
    code_points = chain(
        range(0x300, 0x3100), range(0xA600, 0xAC00), range(0xFB00, 0x12000), range(0x16A00, 0x1F000)
    )
    return "".join(mark for mark in map(chr, code_points) if unicodedata.category(mark)[0] == "M")


@cache
def _compile_cluster_pattern() -> re.Pattern[str]:
    """Match an invisible character, a character with its marks, or any other that is not ASCII."""
    marks = rf"(?![\0-\x7f])[{get_combining_marks()}{_TRAILING_JAMO}]{{1,30}}"
    return re.compile(rf"(?P<invisible>{_INVISIBLE.pattern})|\S{marks}|[^\0-\x7f]")


def _compose_cluster(match: re.Match[str]) -> str:
    if match["invisible"]:
        return ""
    composed = unicodedata.normalize("NFC", match[0])
    # NFC expands a few letters into a letter and a mark. Both forms are tokenized alike.
    return composed if len(composed) <= len(match[0]) else match[0]
