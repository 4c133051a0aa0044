from itertools import pairwise, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import BILOU, IOB2, IOBES, Entities

from ner_core.data.tag_scheme import (
    Span,
    build_tag_set,
    get_allowed_transitions,
    spans_to_tags,
    split_tag,
    tags_to_spans,
)

LABELS = ["PER", "creative-work"]
tag_sequences = st.lists(st.sampled_from(build_tag_set(LABELS, "BIOES")), max_size=12)


def decode_with_seqeval(tags, scheme):
    return tuple(
        Span(entity.start, entity.end, entity.tag) for entity in Entities([tags], scheme).entities[0]
    )


@settings(max_examples=200)
@given(tag_sequences)
def test_tags_to_spans_matches_seqeval(tags):
    assert tags_to_spans(tags) == tuple(
        Span(start, end + 1, label) for label, start, end in get_entities(tags)
    )


@settings(max_examples=200)
@given(tag_sequences)
def test_spans_to_tags_round_trips_through_strict_seqeval(tags):
    spans = tags_to_spans(tags)
    bio, bioes = spans_to_tags(spans, len(tags)), spans_to_tags(spans, len(tags), "BIOES")
    bilou = [{"E": "L", "S": "U"}.get(tag[0], tag[0]) + tag[1:] for tag in bioes]
    for encoded, scheme in [(bio, IOB2), (bioes, IOBES), (bilou, BILOU)]:
        assert decode_with_seqeval(encoded, scheme) == tags_to_spans(encoded) == spans


@pytest.mark.parametrize("scheme", ["BIO", "BIOES"])
def test_allowed_transitions_match_encodable_sequences(scheme):
    tags = build_tag_set(LABELS, scheme)
    allowed = get_allowed_transitions(tags)
    for length in (1, 2, 3, 4):
        for path in product(range(len(tags)), repeat=length):
            path_tags = [tags[index] for index in path]
            is_allowed = (
                allowed.start[path[0]]
                and allowed.end[path[-1]]
                and all(allowed.transitions[i][j] for i, j in pairwise(path))
            )
            assert is_allowed == (spans_to_tags(tags_to_spans(path_tags), length, scheme) == path_tags)


@pytest.mark.parametrize(
    ("tag", "expected"),
    [("o", ("O", "")), ("b-per", ("B", "per")), ("M-A-B", ("I", "A-B")), ("ORG", ("I", "ORG"))],
)
def test_split_tag(tag, expected):
    assert split_tag(tag) == expected
