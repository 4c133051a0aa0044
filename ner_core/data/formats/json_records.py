"""JSON as a container of records: one array, or one value after another as in JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ner_core.data.formats.context import ReadContext
from ner_core.errors import InputError

_MAX_SLOW_ERRORS = 100
_SEPARATOR = re.compile(r"(?:[\s,\ufeff]++|^(?:#|//|```).*+)*", re.M)  # includes comments and code fences
SIGNATURE = re.compile(
    _SEPARATOR.pattern + r"""(?:(?:\[\s*){0,2}\{\s*["'][^\n]*["']\s*:|(?:\[\s*){1,2}"[^\n]*",\s*\{)""", re.M
)


def parse_records(text: str, context: ReadContext) -> Iterator[tuple[int, Any]]:
    """Yield each record of `text` with the number of its first line."""
    decode = json.JSONDecoder().raw_decode
    separator = _SEPARATOR.match(text)
    opening = re.compile(r'\[(?!\s*")').match(text, separator.end() if separator else 0)
    is_in_array, offset = bool(opening), opening.end() if opening else 0
    line, line_offset = 1, 0
    while (separator := _SEPARATOR.match(text, offset)) and (offset := separator.end()) < len(text):
        line, line_offset = line + text.count("\n", line_offset, offset), offset
        if is_in_array and text[offset] == "]":
            is_in_array, offset = False, offset + 1
            continue
        is_indented = text[offset + 1 : offset + 2] == "\n"
        line_end = -1 if is_in_array or is_indented else text.find("\n", offset)
        try:
            # An error costs time in proportion to the text before it, so after many, lines are tried alone.
            if line_end > 0 and context.skipped["invalid records"] > _MAX_SLOW_ERRORS:
                record, length = decode(text[offset:line_end])
                offset += length
            else:
                record, offset = decode(text, offset)
        except json.JSONDecodeError as error:
            cause = "the line is not valid JSON: it is truncated, or a quotation mark or comma is missing"
            # A truncated line is only detected on the next one, so the record's own line is reported.
            failure = InputError(cause, line=error.lineno if is_indented else line)
        except ValueError, RecursionError:
            failure = InputError("the JSON is nested too deeply, or has too long a number", line=line)
        else:
            yield from _unwrap_record(record, line)
            continue
        if is_in_array or is_indented:  # the start of the next record is unknown
            raise failure
        context.reject_record(failure)
        offset = len(text) if line_end < 0 else line_end
    if is_in_array:
        raise InputError("the file is not valid JSON: it ends before its array does", line=line)


def _unwrap_record(record: Any, line: int) -> list[tuple[int, Any]]:
    """NER Annotator puts all records in one object, with `null` for a text that was skipped."""
    if isinstance(record, dict) and "classes" in record and isinstance(record.get("annotations"), list):
        return [(line, item or ["", {}]) for item in record["annotations"]]
    return [(line, record)]
