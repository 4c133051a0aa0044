"""The texts to tag, from the Python objects that hold them, and their grouping into batches."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from time import monotonic
from typing import Any

from ner_core.errors import InputError

DEFAULT_TEXT_FIELD = "text"
MAX_BATCH_CHARACTERS = 400_000
BATCH_GROWTH_FACTOR = 4
MAX_WAIT_SECONDS = 0.1  # spent reading a stream, after which its batch is complete


def get_text(record: Mapping[Any, Any], text_field: str | None, *, option: str = "text_field") -> str:
    """Return the string under `text_field` in `record`, or "" for a missing value.

    An error names `option` as the way to select the field.
    """
    name = _check_field(record, text_field, option)
    if isinstance(text := record[name], str):
        return text
    if is_missing(text):
        return ""
    raise InputError(f"the field {name!r} must be a string, got {text!r:.40}")


def is_missing(value: object) -> bool:
    """Return whether `value` is `None`, NaN or `pandas.NA`."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return True
    return "pandas" in sys.modules and value is sys.modules["pandas"].NA


def get_row_labels(source: object) -> Iterable[Any]:
    """Return the index of the pandas series `source`. Any other `source` has no labels."""
    index = getattr(source, "index", ())
    return () if callable(index) else index


def select_texts(source: Any, text_field: str | None) -> Any:
    """Return the field `text_field` of a mapping or a data frame, and any other `source` unchanged."""
    if isinstance(source, Mapping):
        return source[_check_field(source, text_field, "text_field")]
    if hasattr(source, "columns"):
        column = source[_check_field(source.columns, text_field, "text_field")]
        if hasattr(column, "columns"):
            raise InputError(f"the data frame has several columns named {text_field or DEFAULT_TEXT_FIELD!r}")
        return column
    return source


def is_single_text(source: object) -> bool:
    """Return whether `source` stands for one text, valid or not, rather than for many."""
    return isinstance(source, str | bytes) or not isinstance(source, Iterable)


def iterate_texts(source: Any, text_field: str | None) -> Iterator[str]:
    """Yield the texts of `source`: one item or many, each a string or a mapping with `text_field`.

    A missing value among many is an empty text, so that each row of a table has a result.
    """
    is_single = is_single_text(source)
    for number, item in enumerate([source] if is_single else source, 1):
        if isinstance(item, str):
            yield item
        elif isinstance(item, Mapping):
            try:
                yield get_text(item, text_field)
            except InputError as error:
                raise InputError(f"record {number}: {error.cause}") from None
        elif is_missing(item) and not is_single:
            yield ""
        else:
            raise InputError(f"text {number} must be a string, got {type(item).__name__}")


def batch_stream(texts: Iterable[str]) -> Iterator[list[str]]:
    """Group `texts` into batches that start at one text and grow. A slow source gets small batches."""
    batch: list[str] = []
    max_count, character_count, start_time = 1, 0, monotonic()
    for text in texts:
        batch.append(text)
        character_count += len(text) + 1
        is_full = len(batch) == max_count or character_count >= MAX_BATCH_CHARACTERS
        if is_full or monotonic() - start_time >= MAX_WAIT_SECONDS:
            max_count = BATCH_GROWTH_FACTOR * len(batch)
            yield batch
            batch, character_count, start_time = [], 0, monotonic()
    if batch:
        yield batch


def _check_field(fields: Any, text_field: str | None, option: str) -> str:
    name = DEFAULT_TEXT_FIELD if text_field is None else text_field
    if name not in fields:
        listed = ", ".join(f"{field!r:.30}" for field in islice(fields, 10))
        raise InputError(f"there is no field {name!r} in [{listed}]; select the text with `{option}`")
    return name
