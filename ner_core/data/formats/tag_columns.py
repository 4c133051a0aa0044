"""Selection of the column, or of the record field, that holds the entity tags."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import islice

from ner_core.data.formats import sequences
from ner_core.data.formats.context import make_ambiguity_error
from ner_core.data.reader_options import Column

# Headings in the form of `normalize_heading`, in order of preference.
ENTITY_HEADINGS = ("nertag", "nertags", "ner", "ne", "netag", "nerlabel", "biotag", "bio", "iob", "iobtag")
GENERIC_HEADINGS = ("label", "labels", "tag", "tags", "entity", "entities", "entitytype", "spans")

MAX_UNNESTED_FRACTION = 0.05  # of an inner column's tags, to allow for annotation errors
# The phrase types of CoNLL-2000, and of the German part of CoNLL-2003.
_CHUNK_TAG = re.compile(r"O|.-(?:NP|VP|PP|ADJP|ADVP|SBAR|PRT|CONJP|INTJ|LST|UCP|NC|VC|PC)", re.I)


class TagLikeness(IntEnum):
    """What a column's values are. A higher member is more certainly a column of entity tags."""

    NONE = 0
    INTEGERS = 1
    SOME_OUTSIDE = 2  # chunk tags, for example
    ONLY_OUTSIDE = 3
    LETTERS = 4  # B, I and O, with no type
    ENTITY_TAGS = 5


def normalize_heading(heading: object) -> str:
    """Return the letters of `heading`, in lower case."""
    return re.sub(r"[^a-z]", "", str(heading).lower())


def rate_tag_likeness(values: Sequence[str]) -> TagLikeness:
    """Return the kind of tags that `values`, the cells of one column, are."""
    counts = Counter(values)
    if not counts:
        return TagLikeness.NONE
    if counts.keys() <= sequences.OUTSIDE_TAGS:
        return TagLikeness.ONLY_OUTSIDE
    if all(map(sequences.INTEGER.fullmatch, counts)):
        return TagLikeness.INTEGERS
    tags = [value for value in counts if sequences.get_tag_style(value) in ("prefix", "suffix")]
    outside_count = max(counts[tag] for tag in (*sequences.OUTSIDE_TAGS, *sequences.OUTSIDE_SUBSTITUTES))
    affixed_count = sum(counts[tag] for tag in tags if tag not in sequences.OUTSIDE_TAGS)
    # A column that is mostly `_` or `-`, such as one of lemmas, may hold a few words that resemble tags.
    other_count = len(values) - affixed_count - outside_count
    if affixed_count and other_count < affixed_count + counts["O"] + counts["o"]:
        return TagLikeness.SOME_OUTSIDE if all(map(_CHUNK_TAG.fullmatch, tags)) else TagLikeness.ENTITY_TAGS
    outside_count, max_count = counts["O"] + counts["o"], max(counts.values())
    if not outside_count:
        return TagLikeness.INTEGERS if counts["0"] == max_count else TagLikeness.NONE
    if has_only_letters(counts):
        return TagLikeness.LETTERS
    has_bare_types = 4 * outside_count > len(values) or outside_count >= max_count > 1
    return TagLikeness.ENTITY_TAGS if has_bare_types else TagLikeness.SOME_OUTSIDE


def has_only_letters(values: Iterable[str]) -> bool:
    """Return whether each of `values` is a position letter such as B, I or O."""
    return all(value.upper() in sequences.POSITION_LETTERS for value in values)


def select_tag_column[C: Column](columns: Mapping[C, Sequence[str]]) -> C | None:
    """Return the key of `columns` that has the entity tags. A key is a heading or a column number.

    The heading decides where it names entities, and otherwise the values do. If the values of several
    columns fit, that is an error, unless the later ones only add nested entities to the first.
    """
    headings = {normalize_heading(key): key for key in reversed(list(columns))}
    if specific := next((headings[heading] for heading in ENTITY_HEADINGS if heading in headings), None):
        return specific
    ratings = {key: rate_tag_likeness(values) for key, values in columns.items()}
    generic = [headings[heading] for heading in GENERIC_HEADINGS if heading in headings]
    candidates = (
        [key for key in generic if ratings[key] or not any(columns[key])]
        or [key for key in columns if ratings[key] == TagLikeness.ENTITY_TAGS]
        or generic
        or [key for key in columns if ratings[key]]
    )
    if not candidates:
        return None
    best_rating = max(ratings[key] for key in candidates)
    candidates = [key for key in candidates if ratings[key] == best_rating]
    if best_rating < TagLikeness.LETTERS and candidates[0] not in generic:
        return candidates[-1]  # CoNLL files end with the tag
    # Of two columns with the same entities, the one with prefixes also separates adjacent entities.
    candidates.sort(key=lambda key: sequences.infer_tag_style(Counter(columns[key])) == "type")
    first, *others = candidates
    if all(_is_subordinate(columns[key], columns[first]) for key in others):
        return first
    samples = {key: _format_tags(columns[key]) for key in columns if key in candidates}
    raise make_ambiguity_error("several columns could hold the entity tags", "tag_column", samples)


def _get_type(tag: str) -> str:
    if tag in sequences.OUTSIDE_TAGS:
        return ""
    return tag[2:] if sequences.get_tag_style(tag) == "prefix" else tag


def _is_subordinate(inner_tags: Sequence[str], outer_tags: Sequence[str]) -> bool:
    """Return whether `inner_tags` repeat the types of `outer_tags`, or mark a few entities within them."""
    inner, outer = list(map(_get_type, inner_tags)), list(map(_get_type, outer_tags))
    if inner == outer:
        return True
    inner_count, outer_count = sum(map(bool, inner)), sum(map(bool, outer))
    unnested_count = sum(bool(first and not second) for first, second in zip(inner, outer, strict=False))
    # Entities also lie within chunks. But chunks cover most tokens, and have other types.
    is_entity_layer = 2 * outer_count <= len(outer) or bool(set(inner) & set(outer) - {""})
    is_nested = unnested_count <= MAX_UNNESTED_FRACTION * inner_count and 2 * inner_count <= outer_count
    return is_entity_layer and is_nested


def _format_tags(values: Sequence[str]) -> str:
    counts = (f"{count} {tag}" for tag, count in Counter(values).most_common() if tag != "O")
    return ", ".join(islice(counts, 5))
