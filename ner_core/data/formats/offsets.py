"""The units in which tools count span offsets, and the inference of the unit that a file uses."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from ner_core.data.formats.context import make_ambiguity_error
from ner_core.data.formats.source import format_value
from ner_core.data.normalization import Offsets
from ner_core.errors import InputError

TOKEN_UNITS = ("tokens", "tokens-inclusive")
MIN_INCLUSIVE_SPANS = 3  # that end one character early, before the ends are taken for inclusive
WORD_INTERIOR = re.compile(r"[^\W_\u0e00-\ud7ff]{2}")  # in the scripts that put spaces around names

# The width of a character in each unit. `-lf` counts the text as if it had LF line ends and no BOM.
_CHARACTER_WIDTHS: dict[str, Callable[[str], int]] = {
    "utf-16": lambda character: 1 + (character > "\uffff"),
    "code-points-lf": lambda character: character not in "\r\ufeff",
    "utf-16-lf": lambda character: (character not in "\r\ufeff") + (character > "\uffff"),
    "utf-8": lambda character: len(character.encode()),
}
_SAMPLE_DOCUMENTS = 1000
_UNQUOTED_UNITS = ("code-points", "utf-16", "code-points-lf", "utf-16-lf")
_UNIT_DEPENDENT_CHARACTER = re.compile(r"[\r\ufeff\U00010000-\U0010ffff]")


class RawSpan(NamedTuple):
    """A span as a file gives it. `quote` is the text that the file says the span covers, if it does."""

    start: int
    end: int
    label: str
    quote: str | None = None
    line: int | None = None


@dataclass(slots=True)
class AnnotatedText:
    """A `text` with the spans of each annotator, which must agree.

    `default_unit` is the offset unit that its format defines, if any. With `tokens`, spans may count those.
    """

    text: str
    annotations: list[list[RawSpan]]
    line: int | None = None
    default_unit: str | None = "code-points"
    tokens: list[str] | None = None
    is_unit_fixed: bool = False


type _Unquoted = tuple[AnnotatedText, list[RawSpan]]  # a document, and spans of it that have no quote


def align_tokens(text: str, tokens: Sequence[str]) -> list[Offsets] | None:
    """Return the offsets of `tokens` in `text`, or `None` if they do not occur there in order."""
    offsets, end = [], 0
    for token in tokens:
        if (start := text.find(token, end)) < 0:
            return None
        end = start + len(token)
        offsets.append((start, end))
    return offsets


def convert_offsets(document: AnnotatedText, spans: list[RawSpan], unit: str) -> list[RawSpan]:
    """Return `spans`, which count `unit` in `document`, in code points."""
    if unit == "code-points" or not spans or (unit in _UNQUOTED_UNITS and _has_one_width(document.text)):
        return spans
    if unit == "inclusive":
        return [span._replace(end=span.end + 1) for span in spans]
    if unit in TOKEN_UNITS:
        if not (offsets := align_tokens(document.text, document.tokens or ())):
            raise InputError("the spans count tokens, but the record has no tokens that match its text")
        starts = {index: start for index, (start, _) in enumerate(offsets)}
        ends = {index: end for index, (_, end) in enumerate(offsets, unit == "tokens")}
    else:
        counts = accumulate(map(_CHARACTER_WIDTHS[unit], document.text), initial=0)
        starts = ends = {count: index for index, count in enumerate(counts)}
    for span in spans:
        if span.start not in starts or span.end not in ends:
            cause = f"the span {span.start}-{span.end} is not a range of the text in the unit {unit}"
            raise InputError(cause, line=span.line)
    return [span._replace(start=starts[span.start], end=ends[span.end]) for span in spans]


def matches_quote(text: str, span: RawSpan) -> bool:
    """Return whether `span` covers its quote in `text`, ignoring white space, or has no quote."""
    if span.quote is None:
        return True
    words = text[span.start : span.end].split()
    # Label Studio writes a line break in a quote as a backslash and an n.
    return span.end <= len(text) and (
        words == span.quote.split() or words == span.quote.replace("\\n", " ").split()
    )


def find_quoted_unit(document: AnnotatedText, spans: list[RawSpan]) -> str | None:
    """Return the first unit in which each of `spans` covers its quote, if there is one."""
    for unit in ("code-points", *_CHARACTER_WIDTHS, "inclusive", *TOKEN_UNITS):
        try:
            converted = convert_offsets(document, spans, unit)
        except InputError:
            continue
        if all(matches_quote(document.text, span) for span in converted):
            # A span that starts one character early, in a space, would also match with an inclusive end.
            is_shifted = unit == "inclusive" and any(
                document.text[span.start : span.start + 1].isspace() for span in spans
            )
            return None if is_shifted else unit
    return None


def has_quote(spans: list[RawSpan]) -> bool:
    """Return whether any of `spans` quotes its text."""
    return any(span.quote is not None for span in spans)


def infer_unit(documents: Sequence[AnnotatedText]) -> str:
    """Return the unit of the spans without quotes in `documents`.

    A unit fits if it puts clearly fewer span edges inside words than the others. If several fit and their
    entities differ, the format's own unit is used; without one, that is an error.
    """
    unquoted = [
        (document, spans)
        for document in documents
        for spans in document.annotations
        if spans and not document.is_unit_fixed and not has_quote(spans)
    ]
    units = list(_UNQUOTED_UNITS)
    if _has_inclusive_ends(unquoted):
        units.append("inclusive")
    if any(document.tokens for document, _ in unquoted):
        units += TOKEN_UNITS
    error_counts = Counter[str]()
    disputed = []
    for document, spans in _sample_documents(unquoted, needs_plain_texts=len(units) > len(_UNQUOTED_UNITS)):
        readings = _compute_readings(document, spans, units)
        if len(set(readings.values())) > 1:
            disputed.append((document, readings))
            error_counts.update({unit: reading.error_count for unit, reading in readings.items()})
    if not disputed:
        return "code-points"

    max_error_count = 2 * min(error_counts[unit] for unit in units)
    fitting = [unit for unit in units if error_counts[unit] <= max_error_count]
    for document, readings in disputed:
        units_by_result = {readings[unit].offsets: unit for unit in reversed(fitting)}
        if len(units_by_result) == 1:
            continue
        if (default_unit := document.default_unit) in fitting:
            return default_unit
        samples = {
            unit: ", ".join(format_value(document.text[start:end]) for start, end in offsets[:3])
            for offsets, unit in reversed(units_by_result.items())
        }
        raise make_ambiguity_error("the spans' offsets fit several units", "offsets", samples, document.line)
    return fitting[0]


def _sample_documents(unquoted: list[_Unquoted], *, needs_plain_texts: bool) -> Iterator[_Unquoted]:
    """Yield a sample of `unquoted` for each mix of the characters whose width depends on the unit."""
    counts = Counter[frozenset[str]]()
    for document, spans in unquoted:
        last_offset = min(max(0, *(span.end + 1 for span in spans)), len(document.text))
        characters = _UNIT_DEPENDENT_CHARACTER.findall(document.text, 0, last_offset)
        mix = frozenset(min(character, "\U00010000") for character in characters)
        counts[mix] += 1
        if counts[mix] <= _SAMPLE_DOCUMENTS and (mix or needs_plain_texts):
            yield document, spans


class _Reading(NamedTuple):
    offsets: tuple[Offsets, ...]  # without the white space at each span's edges
    error_count: int  # of edges that are outside the text, inside a word or in white space


def _compute_readings(document: AnnotatedText, spans: list[RawSpan], units: list[str]) -> dict[str, _Reading]:
    token_offsets = align_tokens(document.text, document.tokens) if document.tokens else None
    token_edges = {edge for offsets in token_offsets or () for edge in offsets}
    has_one_width = _has_one_width(document.text)
    readings: dict[str, _Reading] = {}
    for unit in units:
        if unit in _CHARACTER_WIDTHS and has_one_width:
            readings[unit] = readings["code-points"]
            continue
        try:
            converted = convert_offsets(document, spans, unit)
        except InputError:
            converted = []
        if converted and all(0 <= span.start < span.end <= len(document.text) for span in converted):
            readings[unit] = _score_reading(document.text, converted, token_edges)
        else:
            readings[unit] = _Reading((), 4 * len(spans))
    return readings


def _score_reading(text: str, spans: list[RawSpan], token_edges: set[int]) -> _Reading:
    offsets = [trim_offsets(text, span.start, span.end) for span in spans]
    error_count = 0
    for span, (start, end) in zip(spans, offsets, strict=True):
        error_count += (start, end) != (span.start, span.end)
        for edge in (start, end):
            error_count += edge not in token_edges if token_edges else is_inside_word(text, edge)
    overlap_count = sum(second[0] < first[1] for first, second in pairwise(sorted(set(offsets))))
    return _Reading(tuple(offsets), error_count + overlap_count * bool(token_edges))


def _has_inclusive_ends(unquoted: list[_Unquoted]) -> bool:
    """Return whether most of a sample of the spans end exactly one character before the end of a word."""
    is_early = [
        is_inside_word(document.text, span.end) and not is_inside_word(document.text, span.end + 1)
        for document, spans in unquoted[:_SAMPLE_DOCUMENTS]
        for span in spans
    ]
    return sum(is_early) >= max(MIN_INCLUSIVE_SPANS, len(is_early) / 2)


def _has_one_width(text: str) -> bool:
    return not _UNIT_DEPENDENT_CHARACTER.search(text)


def is_inside_word(text: str, offset: int) -> bool:
    """Return whether `offset` is between two letters or digits of `text`."""
    return 0 < offset < len(text) and WORD_INTERIOR.match(text, offset - 1) is not None


def trim_offsets(text: str, start: int, end: int) -> Offsets:
    """Return `start` and `end` without the white space at the edges of `text[start:end]`."""
    start = end - len(text[start:end].lstrip())
    return start, start + len(text[start:end].rstrip())
