"""The format `iob`: a sentence on each line, as `word|tag` or `word|POS|tag` (spaCy), or as `word/tag`."""

from collections.abc import Iterator

from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.sequences import PREFIXED_TAG, RawSequence, build_tagged_sentences
from ner_core.data.formats.source import format_value, normalize_line_ends
from ner_core.data.types import Sentence
from ner_core.errors import InputError

_SEPARATORS = "|/"
_SAMPLE_LENGTH = 20_000


def is_iob(text: str) -> bool:
    """Return whether many lines of `text` have several items, and nearly all items end in a tag."""
    lines = [line.split() for line in text[:_SAMPLE_LENGTH].splitlines() if not line.startswith("# ")]
    items = [item for line in lines for item in line]
    if 2 * sum(len(line) > 1 for line in lines) <= sum(len(line) == 1 for line in lines):
        return False
    separator = _find_separator(items)
    parts = [item.rpartition(separator) for item in items]
    has_tags = any(token and PREFIXED_TAG.fullmatch(tag) for token, _, tag in parts)
    return has_tags and sum(bool(token and tag) for token, _, tag in parts) > 0.9 * len(items)


def read(text: str, context: ReadContext) -> list[Sentence]:
    """Read the sentences of `text`."""
    return build_tagged_sentences(_parse_lines(normalize_line_ends(text), context), context)


def _find_separator(items: list[str]) -> str:
    return max(_SEPARATORS, key=lambda separator: sum(separator in item for item in items))


def _parse_lines(text: str, context: ReadContext) -> Iterator[RawSequence]:
    sample = text[:_SAMPLE_LENGTH].split()
    separator = _find_separator(sample)
    has_pos = 2 * sum(item.count(separator) > 1 for item in sample) > len(sample)
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("# "):
            context.skipped["comment lines"] += 1
            continue
        rows = [item.rsplit(separator, 1 + has_pos) for item in line.replace("\t", " ").split(" ") if item]
        if invalid := next((row for row in rows if len(row) < 2 or not (row[0] and row[-1])), None):
            item = format_value(separator.join(invalid))
            context.reject_record(InputError(f"expected word{separator}tag, got {item}"), number)
        elif rows:
            yield RawSequence([row[0] for row in rows], [row[-1] for row in rows], [number] * len(rows))
