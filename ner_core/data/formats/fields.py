"""Validated access to the values of a record: its text, its lists and its spans."""

import re
from collections.abc import Mapping
from typing import Any

from ner_core.data.formats.context import ReadContext, ReadingError, make_ambiguity_error
from ner_core.data.formats.offsets import RawSpan
from ner_core.data.formats.source import NoLabelsError, format_value
from ner_core.data.reader_options import format_option
from ner_core.errors import InputError

type Record = Mapping[str, Any]

TOKEN_KEYS = ("tokens", "words", "tokenized_text")
SPAN_KEYS = ("spans", "entities", "ents", "label", "labels", "annotations", "ner")
_TEXT_KEYS = ("text", "data")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def get_first(record: Record, keys: tuple[str, ...]) -> Any:
    """Return the value of the first of `keys` that `record` has, or `None`."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def check_list(value: Any, name: str, *item_types: type) -> list[Any]:
    """Return `value` if it is a list of `item_types`. An error calls it `name`."""
    if not isinstance(value, list):
        raise InputError(f"the {name} must be a list, got {format_value(value)}")
    if not set(item_types).issuperset(map(type, value)):
        item = next(item for item in value if type(item) not in item_types)
        raise InputError(f"{format_value(item)} cannot be one of the {name}")
    return value


def check_unicode(text: str) -> str:
    """Return `text` if it has no unpaired surrogate."""
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError("the text contains an unpaired \\u surrogate, which is not a character")
    return text


def check_tokens(value: Any) -> list[str]:
    """Return `value` if it is a list of non-empty strings."""
    tokens = check_list(value, "tokens", str)
    if "" in tokens:
        raise InputError(f"token {tokens.index('') + 1} is empty")
    check_unicode("".join(tokens))
    return tokens


def get_token_key(record: Record, context: ReadContext) -> str | None:
    """Return the key of the list of tokens in `record`, if it has one."""
    if (column := context.options.token_column) is not None:
        return str(column) if isinstance(record.get(str(column)), list) else None
    for key in TOKEN_KEYS:
        if record.get(key) is not None:
            return key
    return None


def get_text(record: Record, context: ReadContext) -> str:
    """Return the text of `record`: under `token_column` if that is given, else under `text` or `data`."""
    column = context.options.token_column
    for key in _TEXT_KEYS if column is None else (str(column),):
        if isinstance(text := record.get(key), str):
            context.details["text column"] = repr(key)
            return check_unicode(text)
    expected = '"tokens" or "text"' if column is None else f"the text {format_value(column)}"
    cause = f"the record needs {expected}, and has {format_keys(record)}"
    raise NoLabelsError(f"{cause}; name the field with {format_option('token_column', 'NAME')}")


def get_span_items(record: Record, context: ReadContext) -> list[Any] | None:
    """Return the list of spans in `record`, or `None` if it has no field for them."""
    if (column := context.options.tag_column) is not None:
        key = str(column)
    else:
        keys = [key for key in SPAN_KEYS if record.get(key) is not None]
        if len(keys) > 1:
            keys = _select_span_keys(record, keys)
        if not keys:
            return None
        key = keys[0]
    if record.get(key) is None:
        return None
    context.details["tag column"] = repr(key)
    return check_list(record[key], "spans", list, dict, tuple)


def is_rejected(item: Any) -> bool:
    """Return whether the span `item` has an `answer`, as in Prodigy, that is not `accept`."""
    return isinstance(item, dict) and item.get("answer", "accept") != "accept"


def parse_spans(item: Any, text: str = "") -> list[RawSpan]:
    """Return a span for each label of `item`: a start, an end and a label, as a list or as an object."""
    quote = None
    match item:
        case [start, end, label, *_]:
            pass
        case (
            {"start": start, "end": end}
            | {"start_offset": start, "end_offset": end}
            | {"start_idx": start, "end_idx": end}
        ):
            label = get_first(item, ("label", "labels", "type", "tag", "entity_group"))
            quote = item.get("text")
            # `entity` is the label in Rasa's format. Beside a label it is the quote, or else an identifier.
            if label is None:
                label = item.get("entity")
            elif (
                quote is None and isinstance(entity := item.get("entity"), str) and entity and entity in text
            ):
                quote = entity
        case _:
            start = end = label = None
    if type(start) is not int or type(end) is not int:
        start, end = _convert_to_integer(start), _convert_to_integer(end)
    labels = label if isinstance(label, list) else [label]
    has_labels = labels and all(isinstance(name, str) and name.strip() for name in labels)
    if start is None or end is None or not has_labels:
        raise InputError(f"a span needs an integer start and end and a label, got {format_value(item)}")
    quote = quote if isinstance(quote, str) else None
    return [RawSpan(start, end, check_unicode(name.strip()), quote) for name in labels]


def format_keys(record: Record) -> str:
    """List the keys of `record` for a message."""
    return format_value(", ".join(str(key) for key, value in record.items() if value is not None))


def make_missing_field_error(option: str, column: object, record: Record) -> ReadingError:
    """Return the error for an `option` whose value `column` is not a key of `record`."""
    return ReadingError(f"`{option}` must be one of the fields {format_keys(record)}, got {column!r}")


def _convert_to_integer(value: Any) -> int | None:
    """Spreadsheets and data frames turn an integer into a float or a string."""
    match = (
        re.fullmatch(r"(-?[0-9]{1,12})(?:\.0)?", str(value)) if isinstance(value, int | float | str) else None
    )
    return int(match[1]) if match else None


def _select_span_keys(record: Record, keys: list[str]) -> list[str]:
    """Return those of `keys` that hold spans, or failing that an empty list."""
    lists = [key for key in keys if isinstance(record[key], list)]
    with_spans = [key for key in lists if record[key] and isinstance(record[key][0], list | dict | tuple)]
    if any(record[key] != record[with_spans[0]] for key in with_spans[1:]):
        samples = {key: format_value(record[key]) for key in with_spans}
        raise make_ambiguity_error("several fields could hold the spans", "tag_column", samples)
    return with_spans or [key for key in lists if not record[key]] or keys
