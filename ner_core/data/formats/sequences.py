"""Tokens with one tag each. A file's tags are validated together, so that a typo is not a new type."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from ner_core.data.formats.context import ReadContext, ReadingError
from ner_core.data.formats.source import format_value
from ner_core.data.formats.spans import OVERLAP_ADVICE, resolve_overlaps
from ner_core.data.reader_options import format_option
from ner_core.data.tag_scheme import Span, split_tag, tags_to_spans
from ner_core.data.types import Sentence
from ner_core.errors import InputError

MAX_SENTENCE_TOKENS = 10_000

PREFIXED_TAG = re.compile(r"[Oo]|[BIESLUMbieslum][-_]\w.*")  # or the outside tag
SUFFIXED_TAG = re.compile(r"\w.*[-_][BIES]")
INTEGER = re.compile(r"-?[0-9]{1,9}")
OUTSIDE_TAGS = frozenset("Oo")
OUTSIDE_SUBSTITUTES = ("0", "-", "_")  # the outside tag of a file that has no O
POSITION_LETTERS = frozenset("BIESLUMO")
_BARE_TYPE = re.compile(r"[^\W\d_][\w./&$:+ -]*")
_TAG_SEPARATOR = re.compile(r" ?[|;,] ?(?=[BIESLUM][-_]\w|O$)")

type TagStyle = Literal["prefix", "suffix", "integer", "letter", "type"]


class RawSequence(NamedTuple):
    """`tokens` with their `tags` as written, and the line of each token."""

    tokens: list[str]
    tags: list[str]
    lines: Sequence[int]


def get_tag_style(tag: str) -> TagStyle:
    """Return how `tag` is written: `B-PER`, `PER-B`, `3`, `B` or `PER`."""
    if PREFIXED_TAG.fullmatch(tag):
        return "prefix"
    if SUFFIXED_TAG.fullmatch(tag):
        return "suffix"
    if INTEGER.fullmatch(tag):
        return "integer"
    return "letter" if tag.upper() in POSITION_LETTERS else "type"


def infer_tag_style(tag_counts: Counter[str]) -> TagStyle:
    """Return the style of most of the entity tags in `tag_counts`."""
    styles = {tag: get_tag_style(tag) for tag in tag_counts if tag not in OUTSIDE_TAGS}
    if any(style != "integer" for style in styles.values()):
        styles = {tag: style for tag, style in styles.items() if tag not in OUTSIDE_SUBSTITUTES}
    # One type may end in a position letter, as `Vitamin-E` does.
    has_suffixes = 2 * list(styles.values()).count("suffix") > len(styles)
    style_counts = Counter[TagStyle]()
    for tag, style in styles.items():
        style_counts["type" if style == "suffix" and not has_suffixes else style] += tag_counts[tag]
    return max(style_counts, key=style_counts.__getitem__, default="prefix")


def convert_sequences(sequences: Sequence[RawSequence], context: ReadContext) -> list[Sentence | None]:
    """Return a sentence for each of `sequences`, or `None` for one that is skipped."""
    if not sequences:
        return []
    normalized_tags, errors = _normalize_tags(sequences, context)
    outside_tags = {tag for tag, normalized in normalized_tags.items() if normalized == "O"}
    sentences: list[Sentence | None] = []
    for sequence in sequences:
        try:
            _check_length(sequence)
            if outside_tags.issuperset(sequence.tags):
                spans: tuple[Span, ...] = ()
            elif not errors or errors.keys().isdisjoint(sequence.tags):
                spans = tags_to_spans(map(normalized_tags.__getitem__, sequence.tags))
            else:
                spans = _decode_irregular_tags(sequence, normalized_tags, errors, context)
            sentences.append(Sentence(tuple(sequence.tokens), spans))
        except InputError as error:
            context.reject_record(error)
            sentences.append(None)
    return sentences


def build_tagged_sentences(sequences: Iterable[RawSequence], context: ReadContext) -> list[Sentence]:
    """Return the sentences of those `sequences` that are not skipped."""
    return list(filter(None, convert_sequences(list(sequences), context)))


def _check_length(sequence: RawSequence) -> None:
    if len(sequence.tokens) > MAX_SENTENCE_TOKENS:
        advice = f"put an empty line after each sentence, or pass {format_option('sentence_column', 'NAME')}"
        cause = f"the sentence has over {MAX_SENTENCE_TOKENS:,} tokens; {advice}"
        raise InputError(cause, line=sequence.lines[0])


def _normalize_tags(
    sequences: Sequence[RawSequence], context: ReadContext
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the prefixed form of each valid tag, and the cause of the error for each other tag."""
    tag_counts = Counter(chain.from_iterable(sequence.tags for sequence in sequences))
    style, labels = infer_tag_style(tag_counts), context.options.labels
    normalized_tags, errors = {}, {}
    if style != "integer" and OUTSIDE_TAGS.isdisjoint(tag_counts):
        normalized_tags[max(OUTSIDE_SUBSTITUTES, key=tag_counts.__getitem__)] = "O"
    if style == "integer" and not labels:
        if "O" not in tag_counts:
            advice = f"name them in order, such as {format_option('labels', 'O,B-PER,I-PER')}"
            raise ReadingError(f"the tags are numbers; {advice}", line=sequences[0].lines[0])
        style = "prefix"  # zeros typed for the letter O
    for tag in tag_counts.keys() - normalized_tags.keys():
        try:
            normalized_tags[tag] = normalize_tag(tag, style, labels)
        except InputError as error:
            errors[tag] = error.cause
    return normalized_tags, errors


def normalize_tag(tag: str, file_style: TagStyle, labels: Sequence[str] | None = None) -> str:
    """Return `tag`, of a file in `file_style`, as `O` or as a prefix, a hyphen and a type."""
    if tag in OUTSIDE_TAGS:
        return "O"
    match file_style, get_tag_style(tag):
        case "integer", "integer" if labels:
            if not 0 <= int(tag) < len(labels):
                raise InputError(f"the tag {tag} has no name: `labels` names only 0 to {len(labels) - 1}")
            name = str(labels[int(tag)]).strip()
            return normalize_tag(name, get_tag_style(name))
        case "letter", "letter":
            return f"{tag}-ENTITY"
        case "prefix", "prefix" if _TAG_SEPARATOR.search(tag):
            raise InputError(f"the token has two tags, {format_value(tag)}; {OVERLAP_ADVICE}")
        case "prefix", "prefix" if not re.search(r"\s[BIO](?:-|\s|$)", tag):
            return f"{tag[0]}-{tag[2:]}"
        case "suffix", "suffix" if " " not in tag:
            return f"{tag[-1]}-{tag[:-2]}"
        case "type", style if style != "prefix" and _BARE_TYPE.fullmatch(tag) and tag[1:] != "-":
            return f"I-{tag}"
    cause = f"{format_value(tag)} is not a tag like the file's others"
    raise InputError(f"{cause}; expected O, or a tag such as B-PER or I-PER")


def _decode_irregular_tags(
    sequence: RawSequence, normalized_tags: dict[str, str], errors: dict[str, str], context: ReadContext
) -> tuple[Span, ...]:
    """Raise the error of the first invalid tag, unless it is a stack of tags and `overlaps` allows those."""
    tags_by_label: dict[str, list[str]] = {}
    for index, (cell, line) in enumerate(zip(sequence.tags, sequence.lines, strict=True)):
        if cell not in errors:
            stack = [normalized_tags[cell]]
        elif context.options.overlaps == "longest" and _TAG_SEPARATOR.search(cell):
            try:
                stack = [normalize_tag(tag, "prefix") for tag in _TAG_SEPARATOR.split(cell)]
            except InputError as error:
                raise InputError(error.cause, line=line) from None
        else:
            raise InputError(errors[cell], line=line)
        # Of several tags of one type, the outermost span's tag is written last.
        for tag in sorted(stack, key=lambda tag: "OSBEI".index(split_tag(tag)[0])):
            tags = tags_by_label.setdefault(split_tag(tag)[1], ["O"] * len(sequence.tags))
            context.skipped["overlapping spans"] += tags[index] != "O" and split_tag(tags[index])[0] in "BS"
            tags[index] = tag
    spans = (span for tags in tags_by_label.values() for span in tags_to_spans(tags))
    return tuple(resolve_overlaps(dict.fromkeys(spans), context))
