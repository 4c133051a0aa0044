"""Tag schemes: conversion between tags and spans, and the transitions that a scheme allows."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

TagScheme = Literal["BIO", "BIOES"]

# Every prefix in use, mapped to its BIOES prefix: BILOU has L and U, BMES has M.
_BIOES_PREFIXES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


class Span(NamedTuple):
    """The tokens from index `start` up to, but excluding, `end`."""

    start: int
    end: int
    label: str


class AllowedTransitions(NamedTuple):
    """Indexed by tag. `transitions[i][j]` says whether tag `j` may follow tag `i`."""

    start: list[bool]
    transitions: list[list[bool]]
    end: list[bool]


def split_tag(tag: str) -> tuple[str, str]:
    """Return the BIOES prefix and the label of `tag`. A bare label, as in the IO scheme, gets `I`."""
    if tag in ("O", "o"):
        return "O", ""
    prefix, _, label = tag.partition("-")
    if label and prefix.upper() in _BIOES_PREFIXES:
        return _BIOES_PREFIXES[prefix.upper()], label
    return "I", tag


def tags_to_spans(tags: Iterable[str]) -> tuple[Span, ...]:
    """Decode BIO, IOB1, BIOES, BILOU or IO `tags`. An inside tag that continues no span starts one."""
    spans: list[Span] = []
    open_label = None
    for index, tag in enumerate(tags):
        if tag == "O":  # most tags
            open_label = None
            continue
        prefix, label = split_tag(tag)
        if prefix in "IE" and label == open_label:
            spans[-1] = spans[-1]._replace(end=index + 1)
        elif prefix != "O":
            spans.append(Span(index, index + 1, label))
        open_label = label if prefix in "BI" else None
    return tuple(spans)


def spans_to_tags(spans: Iterable[Span], token_count: int, scheme: TagScheme = "BIO") -> list[str]:
    """Encode `spans` as `token_count` tags of `scheme`."""
    tags = ["O"] * token_count
    for start, end, label in spans:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
        if scheme == "BIOES":
            tags[end - 1] = f"{'S' if end - start == 1 else 'E'}-{label}"
    return tags


def build_tag_set(labels: Iterable[str], scheme: TagScheme) -> list[str]:
    """Return every tag of `scheme` for `labels`. Saved models depend on this order."""
    return ["O"] + [f"{prefix}-{label}" for label in labels for prefix in scheme.replace("O", "")]


def get_allowed_transitions(tags: Sequence[str]) -> AllowedTransitions:
    """Return which of `tags` may start a sentence, follow each other, and end a sentence."""
    parsed_tags = {tag: split_tag(tag) for tag in ("O", *tags)}
    has_end_tags = any(prefix == "E" for prefix, _ in parsed_tags.values())

    def is_allowed(previous_tag: str, next_tag: str) -> bool:
        previous_prefix, previous_label = parsed_tags[previous_tag]
        next_prefix, next_label = parsed_tags[next_tag]
        is_span_open = previous_prefix in "BI"
        if next_prefix in "IE":
            return is_span_open and previous_label == next_label
        return not (is_span_open and has_end_tags)

    return AllowedTransitions(
        start=[is_allowed("O", tag) for tag in tags],
        transitions=[[is_allowed(previous_tag, next_tag) for next_tag in tags] for previous_tag in tags],
        end=[is_allowed(tag, "O") for tag in tags],
    )
