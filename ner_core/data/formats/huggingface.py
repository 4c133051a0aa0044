"""The format `huggingface`: records with a list of tokens and a list of their tags."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ner_core.data.formats import fields
from ner_core.data.formats.context import ReadContext, ReadingError
from ner_core.data.formats.fields import Record
from ner_core.data.formats.sequences import RawSequence, get_tag_style
from ner_core.data.formats.source import NoLabelsError
from ner_core.data.formats.tag_columns import ENTITY_HEADINGS, normalize_heading, select_tag_column
from ner_core.data.reader_options import format_option
from ner_core.errors import InputError

_SAMPLE_RECORDS = 500
_TAG_KEYS = ("ner_tags", "ner", "tags", "labels", "label")


def is_record(record: Record, context: ReadContext) -> bool:
    """Return whether `record` has tokens with tags, or tokens and neither a text nor spans."""
    if fields.get_token_key(record, context) is None:
        return False
    column = context.options.tag_column
    for key in _TAG_KEYS if column is None else (str(column),):
        if _is_scalar_list(record.get(key)):
            return True
    span_keys = fields.SPAN_KEYS if column is None else (str(column),)
    has_spans = any(isinstance(record.get(key), list) for key in span_keys)
    return not ("text" in record or (has_spans and record[fields.get_token_key(record, context) or ""]))


def read_records(
    records: Sequence[tuple[int, Record]], context: ReadContext
) -> Iterator[tuple[int, RawSequence]]:
    """Yield the index and the sequence of each of `records`."""
    tag_keys: dict[tuple[str, ...], str | None] = {}  # for each set of fields
    for index, (line, record) in enumerate(records):
        try:
            if (token_key := fields.get_token_key(record, context)) is None:
                raise NoLabelsError(f'the record needs "tokens", and has {fields.format_keys(record)}')
            tokens = fields.check_tokens(record[token_key])
            if not tokens and not fields.get_first(record, _TAG_KEYS):
                context.skipped["empty records"] += 1
                continue
            if (keys := tuple(record)) not in tag_keys:
                tag_keys[keys] = _select_tag_key(records[index : index + _SAMPLE_RECORDS], token_key, context)
            if record.get(tag_key := tag_keys[keys] or "") is None:
                option = format_option("tag_column", "NAME")
                raise InputError(f"the record has tokens but no ner_tags; name their field with {option}")
            tags = _parse_tags(record[tag_key])
            if len(tokens) != len(tags):
                raise InputError(f"the record has {len(tokens)} tokens but {len(tags)} tags")
        except InputError as error:
            context.reject_record(error, line)
            continue
        yield index, RawSequence(tokens, tags, [line] * len(tokens))


def find_class_names(feature: Any) -> list[str] | None:
    """Return the names of the `ClassLabel` in a dataset's `feature`, an object or its JSON form."""
    while feature is not None:
        if isinstance(feature, list):
            feature = feature[0] if feature else None
            continue
        attributes = feature if isinstance(feature, Mapping) else getattr(feature, "__dict__", {})
        if isinstance(names := attributes.get("names"), list):
            return names
        feature = attributes.get("feature")
    return None


def _parse_tags(value: Any) -> list[str]:
    tags = fields.check_list(value, "tags", str, int)
    try:
        joined = "".join(tags)
    except TypeError:  # integers
        joined = "".join(tags := list(map(str, tags)))
    is_plain = fields.check_unicode(joined).isprintable() and " " not in joined
    return tags if is_plain else [tag.strip() for tag in tags]


def _is_scalar_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str | int)


def _select_tag_key(sample: Sequence[tuple[int, Record]], token_key: str, context: ReadContext) -> str | None:
    """Return the field that has the tags in the first record of `sample`. Sets `labels` if it names them."""
    if (column := context.options.tag_column) is None:
        keys = [key for key, value in sample[0][1].items() if key != token_key and _is_scalar_list(value)]
        columns = {
            key: [
                str(tag) for _, record in sample if isinstance(record.get(key), list) for tag in record[key]
            ]
            for key in keys
        }
        if (column := select_tag_column(columns)) is None:
            return None
        is_named = normalize_heading(column) in ENTITY_HEADINGS
        if not is_named and all(get_tag_style(tag) == "type" for tag in columns[column]):
            cause = f"the field {column!r} has no O and no tag such as B-PER, so it may not mark entities"
            raise ReadingError(f"{cause}; if it does, pass {format_option('tag_column', column)}")
    if not context.options.labels and (names := find_class_names(context.features.get(str(column)))):
        context.options = replace(context.options, labels=names)
    context.details |= {"token column": repr(token_key), "tag column": repr(column)}
    return str(column)
