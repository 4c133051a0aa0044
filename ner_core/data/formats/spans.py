"""Validation of labelled character ranges, and their conversion to sentences."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ner_core.data.formats import offsets
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.offsets import AnnotatedText, RawSpan
from ner_core.data.formats.source import format_value, logger
from ner_core.data.normalization import Offsets, remove_invisible
from ner_core.data.reader_options import format_option
from ner_core.data.tag_scheme import Span
from ner_core.data.tokens import Splitter
from ner_core.data.types import Sentence
from ner_core.errors import InputError

OVERLAP_ADVICE = f"keep one of them, or pass {format_option('overlaps', 'longest')}"

_DEFAULT_SPLITTER = Splitter()


def convert_documents(documents: Sequence[AnnotatedText], context: ReadContext) -> list[list[Sentence]]:
    """Return the sentences of each of `documents`. One that is empty or skipped has none."""
    file_unit = context.options.offsets or offsets.infer_unit(documents)
    units: set[str] = set()
    cut_words: list[str] = []
    groups: list[list[Sentence]] = []
    for document in documents:
        text = document.text
        try:
            annotations = []
            for raw_spans in document.annotations:
                unit = _select_unit(document, raw_spans, file_unit, context)
                annotations.append(_validate_spans(document, raw_spans, unit, context))
                units.update([unit] if raw_spans else [])
            if annotations.count(spans := annotations[0]) < len(annotations):
                raise InputError("the task's annotations disagree; keep one, or mark one as the ground truth")
        except InputError as error:
            context.reject_record(error, document.line)
            groups.append([])
            continue
        if document.tokens and unit in offsets.TOKEN_UNITS:
            groups.append([_build_tokenized_sentence(text, document.tokens, spans)])
            continue
        groups.append(split_text(text, spans))
        context.skipped["empty records"] += not groups[-1]
        cut_words += (
            text[start:end]
            for start, end, _ in spans
            if offsets.is_inside_word(text, start) or offsets.is_inside_word(text, end)
        )
    if units:
        context.details["offsets"] = ", ".join(sorted(units))
    if cut_words:
        message = "%s: spans that cut a word, such as %s: %d; check the offsets"
        logger.warning(message, context.name, format_value(cut_words[0]), len(cut_words))
    return groups


def build_span_sentences(documents: Iterable[AnnotatedText], context: ReadContext) -> list[Sentence]:
    """Return the sentences of all `documents`."""
    return [sentence for group in convert_documents(list(documents), context) for sentence in group]


def resolve_overlaps(lines: Mapping[Span, int | None], context: ReadContext) -> list[Span]:
    """Return the keys of `lines`, sorted. An overlap is an error, unless `overlaps` selects the longest."""
    spans = sorted(lines)
    overlap = next((pair for pair in pairwise(spans) if pair[1].start < pair[0].end), None)
    if overlap is None:
        return spans
    if context.options.overlaps == "refuse":
        pair = " and ".join(f"{span.start}-{span.end} ({span.label})" for span in overlap)
        raise InputError(f"the spans {pair} overlap; {OVERLAP_ADVICE}", line=lines[overlap[1]])
    is_covered = bytearray(max(span.end for span in spans))
    kept = []
    for span in sorted(spans, key=lambda span: span.start - span.end):
        # A kept span is at least as long, so it overlaps this one only if it covers an edge.
        if not is_covered[span.start] and not is_covered[span.end - 1]:
            is_covered[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    context.skipped["overlapping spans"] += len(spans) - len(kept)
    return sorted(kept)


def split_text(text: str, spans: Sequence[Span], splitter: Splitter = _DEFAULT_SPLITTER) -> list[Sentence]:
    """Split `text` with `splitter`, and at the edges of `spans`, which are sorted character ranges.

    A long text gives several sentences, but none ends inside a span.
    """
    if not spans:
        return list(splitter.sentences(text))
    token_offsets: list[Offsets] = []
    boundaries = [0]
    for sentence in splitter.sentences(text):
        token_offsets += sentence.places or ()
        boundaries.append(len(token_offsets))
    starts = [start for start, _ in token_offsets]
    edges = {edge for span in spans for edge in (span.start, span.end)}
    if cuts := [
        edge for edge in edges if (index := bisect_left(starts, edge)) and token_offsets[index - 1][1] > edge
    ]:
        cuts.sort()
        boundaries = [index + bisect_left(cuts, starts[index]) for index in boundaries[:-1]]
        starts = sorted(starts + cuts)
        token_offsets = list(zip(starts, sorted([end for _, end in token_offsets] + cuts), strict=True))
        boundaries.append(len(starts))
    spans = [Span(bisect_left(starts, start), bisect_left(starts, end), label) for start, end, label in spans]
    tokens = [text[start:end] for start, end in token_offsets]
    if len(boundaries) == 2:
        return [Sentence(tuple(tokens), tuple(spans), text, tuple(token_offsets))]
    interior = {index for span in spans for index in range(span.start + 1, span.end)}
    sentences = []
    for first, last in pairwise(boundary for boundary in boundaries if boundary not in interior):
        contained = spans[bisect_left(spans, (first,)) : bisect_left(spans, (last,))]
        shifted = tuple(Span(start - first, end - first, label) for start, end, label in contained)
        sentences.append(Sentence(tuple(tokens[first:last]), shifted, text, tuple(token_offsets[first:last])))
    return sentences


def _select_unit(document: AnnotatedText, spans: list[RawSpan], file_unit: str, context: ReadContext) -> str:
    if context.options.offsets:
        return file_unit
    if offsets.has_quote(spans):
        return offsets.find_quoted_unit(document, spans) or "code-points"
    return document.default_unit if document.is_unit_fixed and document.default_unit else file_unit


def _validate_spans(
    document: AnnotatedText, raw_spans: list[RawSpan], unit: str, context: ReadContext
) -> list[Span]:
    """Return `raw_spans` in code points: trimmed of white space, sorted, distinct and not overlapping."""
    text = document.text
    lines = {}
    for span in offsets.convert_offsets(document, raw_spans, unit):
        start, end, label, quote, line = span
        if end > len(text):
            cause = f"ends beyond the text, which has {len(text)} characters"
        elif start == end:
            cause = f"covers no text; if ends are inclusive, pass {format_option('offsets', 'inclusive')}"
        elif not 0 <= start < end or not remove_invisible(text[start:end]).strip():
            cause = "covers no text"
        elif not offsets.matches_quote(text, span):
            cause = f"covers {format_value(text[start:end])}, not {format_value(quote)}"
            cause += "; the text was changed, or the entity is discontinuous"
        else:
            lines[Span(*offsets.trim_offsets(text, start, end), label)] = line
            continue
        raise InputError(f"the span {start}-{end} {cause}", line=line)
    context.skipped["repeated spans"] += len(raw_spans) - len(lines)
    return resolve_overlaps(lines, context)


def _build_tokenized_sentence(text: str, tokens: list[str], spans: list[Span]) -> Sentence:
    starts, ends = zip(*offsets.align_tokens(text, tokens) or (), strict=True)
    token_spans = (
        Span(bisect_left(ends, start + 1), bisect_left(starts, end), label) for start, end, label in spans
    )
    return Sentence(tuple(tokens), tuple(token_spans))
