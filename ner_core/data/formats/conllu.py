"""The format `conllu`: CoNLL-U and CoNLL-U Plus, with tags in a column or under a key of MISC."""

import re
from collections.abc import Sequence
from functools import cache, partial
from itertools import islice

from conllu.parser import DEFAULT_FIELDS, parse_dict_value

from ner_core.data.formats import schema
from ner_core.data.formats.blocks import Block, parse_blocks, split_blocks
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.sequences import PREFIXED_TAG, RawSequence, build_tagged_sentences
from ner_core.data.formats.source import NoLabelsError, format_value, normalize_line_ends
from ner_core.data.formats.tag_columns import select_tag_column
from ner_core.data.reader_options import format_option
from ner_core.data.types import Sentence
from ner_core.errors import InputError

_COLUMNS_COMMENT = re.compile(r"\s*#\s*global\.columns\s*=(.*)")
# A declaration, or a first row of ten columns with an ID and a head.
SIGNATURE = re.compile(
    r"\s*#\s*global\.columns\s*=.*+\s++(?:#.*+\s++)*+[^\t\n]*\t"
    r"|(?:\s|#.*\n)*+1(?:-\d+)?(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3}\t*\r?$",
    re.M,
)
_MISC_TAG_KEY = re.compile(r"[\t|]([\w:.-]+)=(?=[BIESLU]-\w[^\t\n]{0,500}$|O(?:\|[^\t\n]{0,500})?$)", re.M)
_NON_WORD_ID = re.compile(r"\d+[-.]\d+")  # a multiword token, or an empty node
_SAMPLE_SENTENCES = 500


def read(text: str, context: ReadContext) -> list[Sentence]:
    """Read the syntactic words of `text`. A word without the tag's key in MISC is outside every entity."""
    text, options = normalize_line_ends(text), context.options
    declaration = _COLUMNS_COMMENT.match(text)
    header = declaration[1].split() if declaration else [name.upper() for name in DEFAULT_FIELDS]
    token_index = schema.find_column("token_column", options.token_column, header, len(header))
    if token_index is None:
        token_index = schema.find_token_heading(header) or 0
    tag_index, misc_key = _select_tags(text, header, token_index, context)
    context.details["token column"] = repr(header[token_index])
    context.details["tag column"] = f"{misc_key!r} in MISC" if misc_key else repr(header[tag_index])

    @cache
    def get_tag(cell: str) -> str:
        tag = (parse_dict_value(cell) or {}).get(misc_key) or "O" if misc_key else cell
        return "O" if tag == "_" else tag

    def parse_sentence(block: Block) -> RawSequence | None:
        rows = _parse_rows(block, header)
        context.skipped["multiword tokens and empty nodes"] += sum(line[0] != "#" for _, line in block) - len(
            rows
        )
        tokens = [cells[token_index] for cells in rows.values()]
        if "" in tokens:
            raise InputError("the row has no token", line=list(rows)[tokens.index("")])
        tags = [get_tag(cells[tag_index]) for cells in rows.values()]
        return RawSequence(tokens, tags, list(rows)) if rows else None

    return build_tagged_sentences(parse_blocks(split_blocks(text), parse_sentence, context), context)


def _parse_rows(block: Block, header: Sequence[str]) -> dict[int, list[str]]:
    """Return the cells of each word of `block`, by line."""
    has_ids = header[0].upper() == "ID"
    rows = {}
    for number, line in block:
        cells = line.rstrip().split("\t")
        if line[0] == "#" and (has_ids or len(cells) != len(header)):
            continue
        if has_ids and not cells[0].isdecimal() and _NON_WORD_ID.fullmatch(cells[0]):
            continue
        if len(cells) < len(header):
            raise InputError(f"the row has {len(cells)} columns, expected {len(header)}", line=number)
        rows[number] = cells
    return rows


def _select_tags(
    text: str, header: list[str], token_index: int, context: ReadContext
) -> tuple[int, str | None]:
    """Return the index of the column with the tags, and their key if that column is MISC."""
    upper_header = [heading.upper() for heading in header]
    misc_index = upper_header.index("MISC") if "MISC" in upper_header else None
    column = context.options.tag_column
    if column is not None and misc_index is not None and re.search(rf"[\t|]{re.escape(str(column))}=", text):
        return misc_index, str(column)
    if (index := schema.find_column("tag_column", column, header, len(header))) is not None:
        return index, None

    blocks = islice(split_blocks(text), _SAMPLE_SENTENCES)
    scratch = ReadContext(context.options)  # so that an invalid row is counted once
    sentences = parse_blocks(blocks, partial(_parse_rows, header=header), scratch)
    rows = [cells for sentence in sentences for cells in sentence.values()]
    sources: dict[str, tuple[int, str | None]] = {}
    columns = {}
    for index, heading in enumerate(header):
        values = ["O" if cells[index] == "_" else cells[index] for cells in rows]
        is_standard = heading.lower() in DEFAULT_FIELDS
        has_tags = any(len(value) > 1 and PREFIXED_TAG.fullmatch(value) for value in set(values))
        if index != token_index and (not is_standard or (has_tags and heading.upper() != "LEMMA")):
            sources[heading], columns[heading] = (index, None), values
    if misc_index is not None:
        attributes = [parse_dict_value(cells[misc_index]) or {} for cells in rows]
        for key in dict.fromkeys(_MISC_TAG_KEY.findall(text)):
            sources[key], columns[key] = (misc_index, key), [row.get(key) or "O" for row in attributes]
    if (name := select_tag_column(columns)) is None:
        cause = f"the CoNLL-U file has no entity tags in its columns {format_value(' '.join(header))}"
        raise NoLabelsError(
            f"{cause}; name a column or a key of MISC with {format_option('tag_column', 'NAME')}"
        )
    return sources[name]
