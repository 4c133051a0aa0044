"""The input of `ner tag`: lines of text or JSON Lines from a file or a pipe, in batches as they arrive."""

import json
import re
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any, NamedTuple

from ner_core.data.formats.source import logger
from ner_core.data.line_wrapping import find_wrapped_lines
from ner_core.data.texts import DEFAULT_TEXT_FIELD, get_text
from ner_core.errors import InputError

MAX_LINE_BYTES = 20_000_000
BLOCK_BYTES = 2**19
MIN_WRAPPED_FRACTION = 0.3  # of the first batch's lines, for a warning

_BLANK_OR_COMMENT = re.compile(r"\s*+(?:$|#|//|```)")
_JSON_OBJECT_START = re.compile(r'\s*\{\s*"')
_JSON_DOCUMENT_START = re.compile(r'\s*(?:\[\s*\{\s*"|(?:\[\s*\{?|\{)\s*$)')


class TextRecord(NamedTuple):
    """The `text` of a line, and the other `fields` of the line if it is a JSON object."""

    text: str
    fields: dict[str, Any] | None = None


def read_text_batches(
    file: BufferedIOBase, name: str, text_field: str | None = None
) -> Iterator[list[TextRecord]]:
    """Yield a record for each line of `file`. A bad line raises an error with `name`, after those before it.

    The file is JSON Lines if `text_field` is given, or if its first line starts an object. Blank lines,
    comments and code fences are plain text in either format.
    """
    is_json = None if text_field is None else True
    line_number = 0
    for lines in _read_line_batches(file):
        is_first_batch = line_number == 0
        records = []
        for line in lines:
            line_number += 1
            try:
                text = _decode_line(line, is_first=line_number == 1)
                is_content = not _BLANK_OR_COMMENT.match(text)
                if is_json is None and is_content:
                    is_json = _is_json_lines(text)
                records.append(
                    _parse_record(text, text_field) if is_json and is_content else TextRecord(text)
                )
            except InputError as error:
                yield records
                raise InputError(error.cause, name, line_number) from None
        if is_first_batch and not is_json:
            _warn_if_wrapped(records, name)
        yield records


def _read_line_batches(file: BufferedIOBase) -> Iterator[list[bytes]]:
    """An incomplete line is yielded as soon as it is too long, so that it is rejected in bounded memory."""
    remainder = b""
    while (block := file.read1(BLOCK_BYTES)) or remainder:
        *lines, remainder = (remainder + (block or b"\n")).split(b"\n")
        yield [*lines, remainder] if len(remainder) > MAX_LINE_BYTES else lines


def _decode_line(line: bytes, *, is_first: bool) -> str:
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"the line is longer than {MAX_LINE_BYTES // 10**6} MB; split it into lines")
    if b"\0" in line:
        raise InputError("the line has a null byte, as UTF-16 or a binary file does; save it as UTF-8 text")
    try:
        return line.decode("utf-8-sig" if is_first else "utf-8").removesuffix("\r")
    except UnicodeDecodeError as error:
        cause = f"byte 0x{error.object[error.start]:02X} is not valid UTF-8; save the file as UTF-8"
        raise InputError(cause) from None


def _is_json_lines(first_line: str) -> bool:
    if _JSON_DOCUMENT_START.match(first_line):
        raise InputError("the input is a JSON array or indented JSON; write one JSON object on each line")
    return bool(_JSON_OBJECT_START.match(first_line))


def _parse_record(line: str, text_field: str | None) -> TextRecord:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        raise InputError("the input is JSON Lines, but this line is not valid JSON") from None
    if not isinstance(record, dict):
        raise InputError("the input is JSON Lines, but this line is not a JSON object")
    text = get_text(record, text_field, option="--text-field")
    if text_field in (None, DEFAULT_TEXT_FIELD):
        del record[DEFAULT_TEXT_FIELD]  # the output has it anyway
    return TextRecord(text, record)


def _warn_if_wrapped(records: list[TextRecord], name: str) -> None:
    sample = [record.text for record in records[:200]]
    if sum(1 for _ in find_wrapped_lines(sample)) > max(MIN_WRAPPED_FRACTION * len(sample), 2):
        logger.warning(
            "%s: the lines look wrapped, and each is tagged alone, which misses entities. "
            "Put each paragraph on one line, or each document in a JSON Lines record.",
            name,
        )
