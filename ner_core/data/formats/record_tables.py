"""CSV and TSV files with a whole text on each row, and its tags or spans in one cell."""

import ast
import csv
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import StringIO
from itertools import islice
from typing import Any, NamedTuple

from ner_core.data.formats import delimited, label_studio, records, schema
from ner_core.data.formats.context import ReadContext, ReadingError, make_ambiguity_error
from ner_core.data.formats.delimited import Row
from ner_core.data.formats.fields import Record
from ner_core.data.formats.sequences import get_tag_style
from ner_core.data.formats.source import MAX_BYTES, format_value
from ner_core.data.reader_options import RECORD_FORMATS, ReaderOptions, format_option
from ner_core.data.types import Sentence
from ner_core.errors import InputError

_SAMPLE_ROWS = 200
_MAX_TITLE_LINES = 20
_MAX_LITERAL_LENGTH = 1_000_000  # the parser of Python literals needs much memory
_LIST_ITEM = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|-?\d+""")
_LIST_START = re.compile(r"""\[\s*(?:['"\d-].*\]$|\]$)""", re.S)
_SPANS_START = re.compile(r"""\[\s*[\[({].|\{['"]entities""", re.S)
_EXPORTED_SPANS_START = re.compile(r'\s*\[\{"(?:start|end|text|labels)":')


class RecordTable(NamedTuple):
    """A table's `delimiter`, its `header` if it has one, and the number of lines before its first record."""

    delimiter: str
    header: list[str]
    skipped_line_count: int
    is_quoted: bool
    is_padded: bool = False  # a space follows each delimiter, and is no part of the cell


def find_table(lines: list[str], options: ReaderOptions) -> RecordTable | None:
    """Return the layout of `lines` if a cell holds the labels of a whole text, and else `None`."""
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in "\t,;|":
            header = [cell.strip(' "') for cell in line.split(delimiter)]
            is_export = is_label_studio_header(header)
            if (
                len(header) > 1
                and not line.startswith("# ")
                and (is_export or schema.is_header(header, options))
            ):
                is_quoted = _is_quoted(lines, index, delimiter)
                table = RecordTable(delimiter, header, index + 1, is_quoted, f"{delimiter} " in line)
                return table if is_export or has_sequence_cells(_parse_sample(lines, table)) else None
    if any("\t" in line for line in lines[:_MAX_TITLE_LINES]):
        table = RecordTable("\t", [], 0, _is_quoted(lines, 0, "\t"))
    else:
        table = RecordTable(delimited.infer_delimiter(lines[:_SAMPLE_ROWS]), [], 0, is_quoted=True)
    return table if table.delimiter != " " and has_sequence_cells(_parse_sample(lines, table)) else None


def read(text: str, table: RecordTable, context: ReadContext) -> list[Sentence]:
    """Read the rows of `text`, laid out as `table`. A cell keeps its white space, which offsets count."""
    context.details["delimiter"] = delimited.DELIMITERS[table.delimiter]
    lines = StringIO(text.removeprefix("\ufeff").replace("\r\r\n", "\r\n"), newline="")
    with _allow_long_cells():
        rows = list(_parse_rows(lines, table))
    context.skipped["title rows"] = max(table.skipped_line_count - 1, 0)
    return read_rows(rows, table.header, context)


def read_rows(rows: list[Row], header: list[str], context: ReadContext) -> list[Sentence]:
    """Read `rows`, which have one text each and are named by `header`, unless that is empty."""
    if is_label_studio_header(header):
        return records.read(_convert_export_rows(rows, header, context), context)
    text_index, tag_index = _select_columns(rows, header, context.options)
    options = context.options
    record_format = options.format if options.format in RECORD_FORMATS else None
    context.options = replace(options, format=record_format, token_column=None, tag_column=None)
    sentences = records.read(_convert_rows(rows, text_index, tag_index, context), context)
    context.details.pop("text column", None)
    context.details["token column"] = repr(schema.get_column_name(text_index, header))
    context.details["tag column"] = repr(schema.get_column_name(tag_index, header))
    return sentences


def is_label_studio_header(header: list[str]) -> bool:
    """Return whether `header` is that of Label Studio's CSV or TSV export."""
    return label_studio.is_record(dict.fromkeys(map(str.lower, header)))


def has_sequence_cells(rows: list[Row]) -> bool:
    """Return whether most non-empty cells of some column of `rows` are lists, or several tags."""
    sample = [cells for _, cells in rows[:_SAMPLE_ROWS] if len(cells) > 1 and not cells[0].startswith("#")]
    for index in range(min(max(map(len, sample), default=0), 100)):
        values = [value for cells in sample if index < len(cells) and (value := cells[index].strip())]
        if 2 * sum(map(_is_sequence, values)) > len(values):
            return True
    return False


@contextmanager
def _allow_long_cells() -> Iterator[None]:
    previous_limit = csv.field_size_limit(MAX_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def _is_quoted(lines: list[str], header_index: int, delimiter: str) -> bool:
    sample = lines[header_index : header_index + 5 * _SAMPLE_ROWS]
    has_quoted_list = any(f'{delimiter}"[' in line or line.startswith('"[') for line in sample)
    return has_quoted_list or delimited.has_csv_quoting(sample, delimiter)


def _parse_rows(lines: Iterator[str], table: RecordTable) -> Iterator[Row]:
    lines = islice(lines, table.skipped_line_count, None)
    rows: Iterator[Row]
    if table.is_quoted:
        advice = delimited.QUOTING_ADVICE
        rows = delimited.parse_csv_rows(lines, table.delimiter, advice, keep_spaces=not table.is_padded)
    else:
        rows = enumerate((line.rstrip("\r\n").split(table.delimiter) for line in lines), 1)
    try:
        for line, cells in rows:
            if any(map(str.strip, cells)) and [cell.strip() for cell in cells] != table.header:
                yield line + table.skipped_line_count, cells + [""] * (len(table.header) - len(cells))
    except InputError as error:
        raise InputError(error.cause, line=(error.line or 0) + table.skipped_line_count) from None


def _parse_sample(lines: list[str], table: RecordTable) -> list[Row]:
    """Return the first rows of `lines`, up to any syntax error, which the reader reports later."""
    rows: list[Row] = []
    with suppress(InputError), _allow_long_cells():
        rows.extend(islice(_parse_rows((f"{line}\n" for line in lines), table), _SAMPLE_ROWS))
    return rows


def _is_sequence(cell: str) -> bool:
    if _SPANS_START.match(cell) or (_LIST_START.match(cell) and not re.fullmatch(r"\[\d+\]", cell)):
        return True
    return " " in cell and sum(get_tag_style(word) in ("prefix", "suffix") for word in cell.split()) > 1


def _select_columns(rows: list[Row], header: list[str], options: ReaderOptions) -> tuple[int, int]:
    """Return the index of the column of texts or tokens, and of the column of tags or spans."""
    width = len(header) or max(len(cells) for _, cells in rows[:_SAMPLE_ROWS])
    sample = [cells + [""] * width for _, cells in rows[:_SAMPLE_ROWS]]
    columns = [[cells[index].strip() for cells in sample] for index in range(min(width, 100))]
    text_index = schema.find_column("token_column", options.token_column, header, len(columns))
    tag_index = schema.find_column("tag_column", options.tag_column, header, len(columns))
    if text_index is None:
        text_index = schema.find_token_heading(header)
    if tag_index is None:
        span_indices = [index for index, cells in enumerate(columns) if any(map(_SPANS_START.match, cells))]
        span_indices = [index for index in span_indices if index != text_index]
        if len(span_indices) > 1:
            samples = {
                schema.get_column_name(index, header): format_value(max(columns[index], key=len))
                for index in span_indices
            }
            raise make_ambiguity_error("several columns could hold the spans", "tag_column", samples)
        items = [re.findall(r"""[^\s,'"\[\]]+""", " ".join(cells)) for cells in columns]
        tag_index = span_indices[0] if span_indices else schema.select_tag_index(items, header, text_index)
    if text_index is None:
        others = (index for index, cells in enumerate(columns) if not "".join(cells).isdecimal())
        text_index = next((index for index in others if index != tag_index), None)
    if text_index is None:
        raise ReadingError(f"there is no column of text; pass {format_option('token_column', 'NAME')}")
    return text_index, tag_index


def _convert_rows(
    rows: list[Row], text_index: int, tag_index: int, context: ReadContext
) -> Iterator[tuple[int, Record]]:
    for line, cells in rows:
        text, cell = (cells[index] if index < len(cells) else "" for index in (text_index, tag_index))
        if cells[0].startswith("#") and not cell:
            context.skipped["comment lines"] += 1
            continue
        try:
            labels = _parse_list(cell.strip())
            has_token_list = text.lstrip()[:2] in ("['", '["')
            tokens = _parse_list(text.strip()) if has_token_list else text.split()
        except InputError as error:
            context.reject_record(error, line)
            continue
        if labels and isinstance(labels[0], list | tuple | dict):
            yield (
                line,
                {"tokens": tokens, "spans": labels} if has_token_list else {"text": text, "spans": labels},
            )
        elif labels or has_token_list:
            yield line, {"tokens": tokens, "ner_tags": labels}
        else:
            yield line, {"text": text, "spans": [] if cell.strip() else None}


def _convert_export_rows(
    rows: list[Row], header: list[str], context: ReadContext
) -> Iterator[tuple[int, Record]]:
    keys = [key.lower() if key.lower() in label_studio.METADATA_KEYS else key for key in header]
    span_indices = {
        index for _, cells in rows for index, cell in enumerate(cells) if _EXPORTED_SPANS_START.match(cell)
    }
    for line, cells in rows:
        try:
            values = [
                _parse_spans_cell(cell) if index in span_indices else cell for index, cell in enumerate(cells)
            ]
        except InputError as error:
            context.reject_record(error, line)
            continue
        yield line, dict(zip(keys, values, strict=False))


def _parse_spans_cell(cell: str) -> list[Any]:
    if cell.strip() and not cell.lstrip().startswith("["):
        raise InputError(f"expected a JSON list of spans, got {format_value(cell)}")
    return _parse_list(cell.strip())


def _parse_list(cell: str) -> list[Any]:
    """Parse a list as JSON, Python or NumPy prints it, or with only spaces between its items."""
    if not cell.startswith(("[", "{")):
        return cell.split()
    try:
        if _SPANS_START.match(cell):
            value = _parse_literal(cell)
            return list(value["entities"] if isinstance(value, dict) else value)
        if not re.fullmatch(r"\[[\s,]*\]", _LIST_ITEM.sub("", cell)):
            raise ValueError
        return [
            item[1:-1] if item[0] in "'\"" and "\\" not in item else _parse_literal(item)
            for item in _LIST_ITEM.findall(cell)
        ]
    except ValueError, SyntaxError, TypeError, KeyError, RecursionError, MemoryError:
        raise InputError(f"{format_value(cell)} is not a valid JSON or Python list") from None


def _parse_literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        if len(text) > _MAX_LITERAL_LENGTH:
            raise
        return ast.literal_eval(text)
