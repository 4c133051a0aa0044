"""Detection and removal of the line breaks that wrap prose at a fixed width."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from ner_core.data.normalization import MappedText

MIN_WIDTH = 30  # characters; narrower lines are taken for a list
MIN_FILL_FRACTION = 0.8  # of the width; under 1 because lines in a proportional font vary in length
WIDTH_WINDOW = 3  # lines on each side of a line that its width is compared with
MAX_WORD_LENGTH = 25  # caps the first word of a line in a script without spaces
MIN_LONG_RUN = 3  # consecutive line breaks that suffice to judge a run by its capitalization
MIN_LOWERCASE_FRACTION = 0.25  # of the continuation lines of such a run

_LINE_BREAK = re.compile(r"(?<![ \t])[ \t]*+(?P<newline>\r\n?|\n)[ \t]*+")
_ITEM_MARKER = re.compile(r"(?:[-*+•◦▪–—>|]|#+|\d{1,2}[.)]|[a-z]\)|\[\d{1,3}\])\s")
_CLOSERS = "\"'”’)]»」"
_SENTENCE_END = re.compile(r"[.!?][\"'”’)]?\s|[。！？]")
_HYPHENATED_END = re.compile(r"\w[-\xad]")


def unwrap_lines(text: str) -> MappedText | None:
    """Join the wrapped lines of `text`, or return None if it has none.

    A wrapping line break becomes one space, or nothing after a hyphen. The line breaks around headings,
    list items, table rows and empty lines stay, as do those of a text with one sentence on each line.
    """
    if "\n" not in text and "\r" not in text:
        return None
    parts = re.split(r"(\r\n?|\n)", text)
    lines, line_ends = parts[::2], list(accumulate(map(len, parts)))[::2]
    wrap_offsets = {line_ends[index] for index in find_wrapped_lines(lines)}
    if not wrap_offsets:
        return None

    def replace_line_break(match: re.Match[str]) -> str:
        if match.start("newline") not in wrap_offsets:
            return match[0]
        is_hyphenated = _HYPHENATED_END.fullmatch(text, max(match.start() - 2, 0), match.start("newline"))
        return "" if is_hyphenated else " "

    return MappedText(text, _LINE_BREAK, replace_line_break)


def find_wrapped_lines(lines: Sequence[str]) -> Iterator[int]:
    """Yield the index of each of `lines` whose paragraph continues on the next line."""
    lines = [line.rstrip() for line in lines]
    widths = list(map(len, lines))
    for is_full, run in groupby(range(len(lines) - 1), lambda index: _is_full(lines, widths, index)):
        if is_full:
            indices = list(run)
            end = indices[-1] + 2
            if _is_prose(lines[indices[0] : end], ends_paragraph=end == len(lines) or not lines[end]):
                yield from indices


def _is_full(lines: list[str], widths: list[int], index: int) -> bool:
    """Return whether the first word of the next line might not have fitted on the line at `index`."""
    line, next_line = lines[index].lstrip(), lines[index + 1].lstrip()
    if not line or not next_line or line[0] == "#" or "\t" in line or _ITEM_MARKER.match(next_line):
        return False
    filled_width = widths[index] + 1 + len(next_line[:MAX_WORD_LENGTH].split()[0])
    if filled_width < max(MIN_WIDTH, MIN_FILL_FRACTION * widths[index + 1]):
        return False
    if next_line[0].islower():
        return True
    # A heading is followed by a capital letter too, so another line nearby must have about this width.
    nearby = widths[max(index - WIDTH_WINDOW, 0) : index] + widths[index + 1 : index + WIDTH_WINDOW + 1]
    return any(
        MIN_FILL_FRACTION * widths[index] <= width <= filled_width / MIN_FILL_FRACTION for width in nearby
    )


def _is_prose(lines: list[str], *, ends_paragraph: bool) -> bool:
    """Return whether `lines`, all full but the last, are wrapped prose and not separate items.

    `ends_paragraph` says that an empty line or the end of the text follows them.
    """
    if all(map(_ends_sentence, lines[:-1])):
        return False
    initials = [line.lstrip()[0] for line in lines[1:]]
    lowercase_count = sum(initial.isalpha() and not initial.isupper() for initial in initials)
    if len(initials) < MIN_LONG_RUN:
        return _ends_sentence(lines[-1]) and (ends_paragraph or lowercase_count > 0)
    has_sentence_end = _ends_sentence(lines[-1]) or any(map(_SENTENCE_END.search, lines))
    return has_sentence_end and lowercase_count >= MIN_LOWERCASE_FRACTION * len(initials)


def _ends_sentence(line: str) -> bool:
    return line.rstrip(_CLOSERS + " ").endswith(tuple(".!?:…。！？।"))
