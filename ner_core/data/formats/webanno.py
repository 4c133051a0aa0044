"""The format `webanno`: WebAnno TSV 3, which INCEpTION exports.

The header declares a column for each feature of each layer. In a cell, `_` is no annotation, `*` is one
without a value, `|` separates stacked annotations, and `[N]` joins the tokens of one annotation.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ner_core.data.formats import schema
from ner_core.data.formats.blocks import Block, parse_blocks, split_blocks
from ner_core.data.formats.context import ReadContext, make_ambiguity_error
from ner_core.data.formats.source import NoLabelsError, format_value, normalize_line_ends
from ner_core.data.formats.spans import resolve_overlaps
from ner_core.data.tag_scheme import Span
from ner_core.data.types import Sentence
from ner_core.errors import InputError

SIGNATURE = re.compile(r'\s*"?#FORMAT=WebAnno TSV 3')
_FIXED_COLUMNS = ("id", "offsets", "token")
_ENTITY_COLUMN = "NamedEntity.value"
_BUILT_IN_LAYER = "de.tudarmstadt.ukp.dkpro."
_ROW = re.compile(r"\d+-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})\t[^\t]")
_ANNOTATION = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED_CONTROLS = {"t": "\t", "n": "\n", "r": "\r"}


class _Token(NamedTuple):
    start: int  # in UTF-16 units
    end: int
    text: str


def read(text: str, context: ReadContext) -> list[Sentence]:
    """Read the sentences of `text`, with the entities of one feature of one span layer."""
    text = normalize_line_ends(text)
    parse = partial(_parse_sentence, column=_select_column(text, context), context=context)
    return list(parse_blocks(split_blocks(text, ("#",)), parse, context))


def _select_column(text: str, context: ReadContext) -> int:
    header, candidates = list(_FIXED_COLUMNS), []
    for declaration in re.findall(r"^#T_SP=([^\t\n]*)", text, re.M):
        layer, *features = declaration.split("|")
        for previous, feature in pairwise(["", *(list(filter(None, features)) or [""])]):
            header.append(f"{layer.rpartition('.')[2]}.{feature}".rstrip("."))
            is_slot = "ROLE_" in (previous[:5], feature[:5])
            if header[-1] == _ENTITY_COLUMN or not (layer.startswith(_BUILT_IN_LAYER) or is_slot):
                candidates.append(len(header) - 1)
    column = schema.find_column("tag_column", context.options.tag_column, header, len(header))
    if column is None:
        rows = [line.split("\t") for line in text.split("\n") if line[:1].isdecimal()]
        label_counts = {index: _count_labels(rows, index) for index in candidates}
        used = [index for index in candidates if label_counts[index]] or candidates[:1]
        if not used:
            raise NoLabelsError("the WebAnno file declares no named-entity layer and no custom span layer")
        if len(used) > 1:
            samples = {header[index]: ", ".join(list(label_counts[index])[:5]) for index in used}
            raise make_ambiguity_error("several features could hold the entity types", "tag_column", samples)
        column = used[0]
    context.details["tag column"] = repr(header[column])
    return column


def _count_labels(rows: list[list[str]], column: int) -> Counter[str]:
    cells = {cells[column]: 0 for cells in rows if len(cells) > column}
    return Counter(
        label for cell in cells for label, _ in _ANNOTATION.findall(cell) if label not in ("_", "*")
    )


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(lambda match: _ESCAPED_CONTROLS.get(match[1], match[1]), text)


def _parse_sentence(block: Block, column: int, context: ReadContext) -> Sentence:
    tokens: list[_Token] = []
    # An annotation's key is its ID, or else its line. Its value is its offsets, its label and its first line.
    annotations: dict[str | int, tuple[int, int, str, int]] = {}
    for number, line in block:
        cells = line.split("\t")
        if not (row := _ROW.match(line)) or len(cells) <= column:
            raise InputError(f"expected a WebAnno row of {column + 1} or more columns", line=number)
        start, end = int(row[2]), int(row[3])
        if not row[1]:  # otherwise it is a sub-token
            tokens.append(_Token(start, end, _unescape(cells[2])))
        if cells[column] == "_":
            continue
        for label, annotation_id in _ANNOTATION.findall(cells[column]):
            if label == "*":
                raise InputError(f"the annotation of {format_value(cells[2])} has no type", line=number)
            first = annotations.get(annotation_id, (start, end, "", number))
            annotations[annotation_id or number] = min(first[0], start), max(first[1], end), label, first[3]
    edges = sorted({edge for annotation in annotations.values() for edge in annotation[:2]})
    tokens = _split_tokens(tokens, edges)
    starts = {token.start: index for index, token in enumerate(tokens)}
    ends = {token.end: index for index, token in enumerate(tokens, 1)}
    lines = {}
    for start, end, label, number in annotations.values():
        if start not in starts or ends.get(end, 0) <= starts[start]:
            raise InputError(f"the annotation {start}-{end} covers no token", line=number)
        lines[Span(starts[start], ends[end], _unescape(label))] = number
    if not tokens:
        raise InputError("the sentence has only sub-tokens")
    return Sentence(tuple(token.text for token in tokens), tuple(resolve_overlaps(lines, context)))


def _split_tokens(tokens: list[_Token], edges: list[int]) -> list[_Token]:
    """Return `tokens`, split at each of the sorted `edges` that a sub-token annotation puts inside one."""
    pieces = []
    for token in tokens:
        cuts = edges[bisect_right(edges, token.start) : bisect_left(edges, token.end)]
        if not cuts:
            pieces.append(token)
            continue
        units = token.text.encode("utf-16-le")
        for start, end in pairwise([token.start, *cuts, token.end]):
            text = units[2 * (start - token.start) : 2 * (end - token.start)].decode("utf-16-le", "replace")
            pieces += [_Token(start, end, text)] if text else []
    return pieces
