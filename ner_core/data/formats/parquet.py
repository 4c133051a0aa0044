"""The format `parquet`. A Hugging Face dataset stores the names of its integer tags in the schema."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ner_core.data.formats import tables
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.source import check_size
from ner_core.data.types import Sentence
from ner_core.errors import InputError

_MIN_VALUE_BYTES = 2  # what a value takes in a text file, so that the limit means the same for both


def read(data: bytes, context: ReadContext) -> list[Sentence]:
    """Read the Parquet file `data`. Its decoded size is checked before any string is expanded."""
    try:
        metadata = pq.read_metadata(pa.BufferReader(data))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        check_size(sum(chunk.total_uncompressed_size for chunk in chunks))
        check_size(_MIN_VALUE_BYTES * max(sum(chunk.num_values for chunk in chunks), metadata.num_rows))
        paths = list({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"})
        file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=paths)
        batches = [
            batch
            for index in range(metadata.num_row_groups)
            for batch in file.iter_batches(row_groups=[index], use_threads=False)
        ]
        check_size(sum(_count_bytes(column) for batch in batches for column in batch.columns))
        # Plain strings convert to Python much faster than dictionary entries do.
        schema = pq.ParquetFile(pa.BufferReader(data)).schema_arrow
        rows = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False).to_pylist()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(f"the Parquet file is truncated or corrupt ({str(error).strip()[:200]})") from None
    context.features = _parse_features((schema.metadata or {}).get(b"huggingface", b""))
    sentences = tables.read(rows, context)
    context.details["format"] = f"parquet ({context.details['format']})"
    return sentences


def _count_bytes(array: pa.Array) -> int:
    """Return the length of the strings in `array` once each dictionary index is replaced by its entry."""
    if isinstance(array, pa.ExtensionArray):
        return _count_bytes(array.storage)
    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_count_bytes, array.flatten()))
    if hasattr(array, "values"):  # any kind of list
        return _count_bytes(array.values)
    return array.nbytes if pa.types.is_fixed_size_binary(array.type) else 0


def _parse_features(metadata: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(metadata)["info"]["features"])
    except ValueError, KeyError, TypeError, RecursionError:
        return {}
