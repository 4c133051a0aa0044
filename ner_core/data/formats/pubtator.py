"""The format `pubtator`: a title line, an abstract line, and a line for each mention in the two."""

import re
from collections.abc import Iterator

from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.offsets import AnnotatedText, RawSpan
from ner_core.data.formats.source import normalize_line_ends
from ner_core.data.formats.spans import build_span_sentences
from ner_core.data.types import Sentence
from ner_core.errors import InputError

SIGNATURE = re.compile(r"(?:\s|#.*\n)*+([^|\s]+)\|t\|.*+\s++\1(?:\|a\||\t)")
_TEXT_LINE = re.compile(r"([^|\t]+)\|([ta])\|(.*)")
_MENTION = re.compile(r"([^\t]+)\t([0-9]{1,12})\t([0-9]{1,12})\t([^\t]*)\t *([^\t ][^\t]*)(?:\t.*)?")
_RELATION = re.compile(r"[^\t]+\t[^\t\d][^\t]*\t[^\t]+\t.+")


def read(text: str, context: ReadContext) -> list[Sentence]:
    """Read the documents of `text`. The text of each is its title, a space and its abstract."""
    documents = []
    for lines in _group_lines(normalize_line_ends(text), context):
        try:
            documents.append(_parse_document(lines, context))
        except InputError as error:
            context.reject_record(error)
    return build_span_sentences(documents, context)


def _group_lines(text: str, context: ReadContext) -> Iterator[list[tuple[int, str]]]:
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(text.split("\n"), 1):
        if lines and line.partition("|")[2].startswith("t|") and _TEXT_LINE.match(line):
            yield lines
            lines = []
        if line.startswith("#"):
            context.skipped["comment lines"] += 1
        elif line.strip():
            lines.append((number, line))
    if lines:
        yield lines


def _parse_document(lines: list[tuple[int, str]], context: ReadContext) -> AnnotatedText:
    document_id = re.split(r"[|\t]", lines[0][1], maxsplit=1)[0]
    text = " ".join(match[3] for _, line in lines if (match := _TEXT_LINE.fullmatch(line)))
    spans = []
    for number, line in lines:
        if not line.startswith((f"{document_id}|", f"{document_id}\t")):
            raise InputError(f"expected a line that starts with the document ID {document_id!r}", line=number)
        if _TEXT_LINE.fullmatch(line):
            continue
        if match := _MENTION.fullmatch(line):
            # The NCBI disease corpus writes a quotation mark in a mention as a space.
            quote = match[4]
            if '"' in (covered := text[int(match[2]) : int(match[3])]):
                quote = covered if covered.replace('"', " ").split() == quote.split() else quote
            spans.append(RawSpan(int(match[2]), int(match[3]), match[5].strip(), quote, number))
        elif _RELATION.fullmatch(line):
            context.skipped["relations"] += 1
        else:
            cause = (
                "expected a PubTator line: an ID, a start, an end, a mention and a type, separated by tabs"
            )
            raise InputError(cause, line=number)
    return AnnotatedText(text, [spans], lines[0][0])
