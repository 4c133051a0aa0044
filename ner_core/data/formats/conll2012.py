"""The format `conll2012`, of OntoNotes 5.0: the word in column 4, and bracketed entities in column 11."""

import re

from ner_core.data.formats.blocks import Block, parse_blocks, split_blocks
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.source import format_value, normalize_line_ends
from ner_core.data.tag_scheme import Span
from ner_core.data.types import Sentence
from ner_core.errors import InputError

# The second column is the part number, which is -1 in a document that is not divided into parts.
SIGNATURE = re.compile(r"^\S+[ \t]+-?\d+[ \t]+\d+(?:[ \t]+\S+){7}[ \t]+(?:\([\w-]+[*)]|\*)(?!\S)", re.M)
_BRACKET = re.compile(r"(?:\(([^()*]+)\*?|\*)(\))?")
_CELL = re.compile(r"[^ \t]+")


def read(text: str, context: ReadContext) -> list[Sentence]:
    """Read the sentences of `text`."""
    blocks = split_blocks(normalize_line_ends(text), ("#begin", "#end"))
    return list(parse_blocks(blocks, _parse_sentence, context))


def _parse_sentence(block: Block) -> Sentence | None:
    tokens: list[str] = []
    spans: list[Span] = []
    open_line = 0  # of the bracket that is not closed yet
    for number, line in block:
        if line.startswith("#"):
            continue
        cells = line.split(None, 11) if line.isascii() else _CELL.findall(line)
        if len(cells) < 11:
            raise InputError(f"the row has {len(cells)} columns; CoNLL-2012 has 11 or more", line=number)
        tokens.append(cells[3])
        if cells[10] == "*":
            continue
        bracket = _BRACKET.fullmatch(cells[10])
        if not bracket or (bracket[1] and open_line) or (bracket[2] and not (bracket[1] or open_line)):
            raise InputError(f"the entity bracket {format_value(cells[10])} is unbalanced", line=number)
        if bracket[1]:
            spans.append(Span(len(tokens) - 1, 0, bracket[1]))
            open_line = number
        if bracket[2]:
            spans[-1] = spans[-1]._replace(end=len(tokens))
            open_line = 0
    if open_line:
        raise InputError(f"the entity ({spans[-1].label} is never closed", line=open_line)
    return Sentence(tuple(tokens), tuple(spans)) if tokens else None
