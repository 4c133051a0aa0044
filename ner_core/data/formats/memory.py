"""Labelled data in Python objects: dicts, spaCy tuples and documents, data frames and datasets."""

from collections.abc import Iterable, Mapping
from typing import Any

from ner_core.data.directory import match_splits
from ner_core.data.formats import tables
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.source import format_value
from ner_core.data.texts import is_missing
from ner_core.data.types import Sentence
from ner_core.errors import InputError

_MAX_DEPTH = 20  # of the values that are converted; no format nests deeper
_SCALAR_TYPES = {str, int, bool}


def read(data: Any, context: ReadContext) -> list[Sentence]:
    """Read `data`: a table, or an iterable of records. Sentences are returned unchanged."""
    if isinstance(features := getattr(data, "features", None), Mapping):
        context.features = features
    items = _list_items(data)
    if all(isinstance(item, Sentence) for item in items):
        return [sentence for sentence in items if sentence.tokens]
    return tables.read([_convert_value(item) for item in items], context)


def _list_items(data: Any) -> list[Any]:
    if hasattr(data, "to_pylist"):  # Arrow
        return data.to_pylist()
    if hasattr(data, "to_dicts"):  # Polars
        return data.to_dicts()
    if hasattr(data, "columns") and hasattr(data, "to_dict"):  # pandas
        return data.to_dict("records")
    if hasattr(data, "features") and hasattr(data, "to_list"):  # faster than iterating over the dataset
        return data.to_list()
    if isinstance(data, Mapping):
        if data and all(match_splits(str(key)) for key in data):
            raise InputError(f"the data has the splits {', '.join(data)}; pass one split, or all to `train`")
        lengths = {len(values) if hasattr(values, "__len__") else -1 for values in data.values()}
        if len(lengths) != 1 or -1 in lengths or any(isinstance(values, str) for values in data.values()):
            raise InputError("a dict must have columns of equal length; put a single record in a list")
        return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise InputError(f"expected a path, a table or a list of records, got {format_value(data)}")
    return list(data)


def _convert_value(value: Any, depth: int = 0) -> Any:
    """Return `value` in JSON's types: with lists for tuples and arrays, and `None` for a missing value."""
    if type(value) in _SCALAR_TYPES or depth > _MAX_DEPTH:
        return value
    if isinstance(value, list | tuple):
        if _SCALAR_TYPES.issuperset(map(type, value)):
            return list(value)
        return [_convert_value(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {key: _convert_value(item, depth + 1) for key, item in value.items()}
    if hasattr(value, "tolist"):  # a NumPy array or scalar
        return _convert_value(value.tolist(), depth + 1)
    if hasattr(value, "ents"):  # a spaCy `Doc`
        spans = [[span.start_char, span.end_char, span.label_, span.text] for span in value.ents]
        keys = ("start", "end", "label", "text")
        return {"text": value.text, "entities": [dict(zip(keys, span, strict=True)) for span in spans]}
    if hasattr(value, "entities") and hasattr(value, "text"):  # a `Prediction`
        return {"text": value.text, "entities": [vars(entity) for entity in value.entities]}
    return None if is_missing(value) else value
