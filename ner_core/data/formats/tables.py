"""Tables of Python values, from memory or from Parquet: with a record, or with a token, on each row."""

from typing import Any

from ner_core.data.formats import columns, record_tables, records
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.schema import is_header
from ner_core.data.types import Sentence


def read(rows: list[Any], context: ReadContext) -> list[Sentence]:
    """Read `rows`, which hold only JSON's types. An error's line is the number of its row."""
    context.location_unit = "record"
    if not _has_scalar_cells(rows, context):
        return records.read(enumerate(rows, 1), context)
    keys = list(rows[0])
    header = list(map(str, keys))
    table = [(number, [_format_cell(row.get(key)) for key in keys]) for number, row in enumerate(rows, 1)]
    if record_tables.is_label_studio_header(header) or record_tables.has_sequence_cells(
        table
    ):  # as read from a CSV file
        return record_tables.read_rows(table, header, context)
    context.details["format"] = "conll"
    return columns.read_rows(
        ((number, cells if any(cells) else []) for number, cells in table), header, context
    )


def _has_scalar_cells(rows: list[Any], context: ReadContext) -> bool:
    """Return whether `rows` are a table with a known heading, and no list in any cell."""
    if not rows or not all(isinstance(row, dict) for row in rows):
        return False
    if any(isinstance(value, list | dict) for row in rows for value in row.values()):
        return False
    header = list(map(str, rows[0]))
    is_requested = context.options.format == "conll" or record_tables.is_label_studio_header(header)
    return is_requested or is_header(header, context.options, needs_tag_heading=False)


def _format_cell(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # pandas stores integers beside NaN as floats
        return str(int(value))
    return "" if value is None else str(value)
