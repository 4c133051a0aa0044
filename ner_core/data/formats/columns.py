"""The format `conll`: tables with a token on each row, as CoNLL-style columns, TSV or CSV."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

from ner_core.data.formats import delimited, record_tables
from ner_core.data.formats.context import ReadContext, ReadingError
from ner_core.data.formats.delimited import Row
from ner_core.data.formats.schema import NO_TYPE, ColumnSchema, get_column_name, infer_schema, is_header
from ner_core.data.formats.sequences import (
    INTEGER,
    PREFIXED_TAG,
    RawSequence,
    build_tagged_sentences,
    get_tag_style,
    normalize_tag,
)
from ner_core.data.formats.source import format_value, normalize_line_ends
from ner_core.data.reader_options import ReaderOptions, format_option
from ner_core.data.types import Sentence
from ner_core.errors import InputError

SAMPLE_ROWS = 5000  # from which the schema is inferred
_MAX_TITLE_ROWS = 10
_ID_RANGE = re.compile(r"\d+-\d+")  # as in CoNLL-U, a row that repeats the words after it
_MARKUP = re.compile(r"</?[A-Za-z][^<>]*>")


def read(text: str, context: ReadContext) -> list[Sentence]:
    """Read the table `text`. If it has a whole text on each row, its rows are read as records."""
    lines = normalize_line_ends(text).split("\n")
    if table := record_tables.find_table(lines, context.options):
        return record_tables.read(text, table, context)
    if (name := context.options.format) not in (None, "conll"):
        raise InputError(f"`format` is {name!r}, but the file is neither JSON nor a table of records")
    delimiter = delimited.infer_delimiter(lines)
    context.details["delimiter"] = delimited.DELIMITERS[delimiter]
    rows = delimited.parse_rows(lines, delimiter)
    sample = list(islice(rows, SAMPLE_ROWS))
    first_index, header = _find_header(sample, context.options)
    context.skipped["title rows"] = sum(bool(cells) for _, cells in sample[:first_index]) - bool(header)
    if delimiter == " ":
        header = [heading for heading in header if heading != "#"]  # of `Sentence #`
    return read_rows(chain(sample[first_index:], rows), header, context, _RowRepairer(delimiter, lines))


def read_rows(
    rows: Iterable[Row], header: list[str], context: ReadContext, repairer: _RowRepairer | None = None
) -> list[Sentence]:
    """Read `rows`, which have one token each and are named by `header`, unless that is empty."""
    rows = iter(rows)
    sample = list(islice(rows, SAMPLE_ROWS))
    schema = infer_schema(sample, header, context.options)
    _describe_schema(schema, header, context)
    repairer = repairer or _RowRepairer(",", [])
    sequences = list(_group_rows(chain(sample, rows), schema, header, repairer, context))
    if context.options.tag_column is None and sequences:
        tags = chain.from_iterable(sequence.tags for sequence in sequences)
        if all(get_tag_style(tag) == "type" for tag in tags):
            option = format_option("tag_column", get_column_name(schema.tag, header))
            cause = "there is no column of tags, such as O and B-PER; are these labels of whole texts?"
            raise ReadingError(f"{cause} If every token is in an entity, pass {option}")
    return build_tagged_sentences(sequences, context)


def format_sentence(sentence: Sentence) -> str:
    """Return `sentence` as rows of a token, a tab and a BIO tag, followed by an empty line."""
    for label in {span.label for span in sentence.spans}:
        try:
            normalize_tag(f"B-{label}" if label.isprintable() else "", "prefix")
        except InputError:
            raise InputError(f"the type {label!r} cannot be written as a CoNLL tag; write jsonl") from None
    tokens: Iterable[str] = sentence.tokens
    if not "".join(tokens).isprintable():  # a word that is hyphenated across lines, for example
        tokens = (re.sub(r"\s*[\t\r\n]\s*", "", token).replace("\0", "\ufffd") or " " for token in tokens)
    return "".join([f"{token}\t{tag}\n" for token, tag in zip(tokens, sentence.tags, strict=True)]) + "\n"


def _find_header(rows: list[Row], options: ReaderOptions) -> tuple[int, list[str]]:
    """Return the index of the first data row, after any titles, and the header if there is one."""
    non_empty = [(index, cells) for index, (_, cells) in enumerate(rows[:1000]) if cells]
    leading = non_empty[:_MAX_TITLE_ROWS]
    for index, cells in leading:
        # Above prefixed tags, a row without a tag cannot be data, so its token heading suffices.
        is_above_tags = any(
            len(later) == len(cells) and any(len(cell) > 1 and PREFIXED_TAG.fullmatch(cell) for cell in later)
            for _, later in non_empty
        )
        needs_tag_heading = not is_above_tags or len(cells) < 2
        if is_header(cells, options, needs_tag_heading=needs_tag_heading) and not cells[0].startswith("# "):
            return index + 1, cells
        if any(map(PREFIXED_TAG.fullmatch, " ".join(cells).split())):
            break
    first_index = 0
    for (index, cells), (next_index, _) in pairwise(leading):
        words = " ".join(cells).split()
        is_separate = len(cells) == 1 or (next_index > index + 1 and len(cells) != len(leading[-1][1]))
        has_tag = any(map(PREFIXED_TAG.fullmatch, words))
        if len(words) < 2 or not is_separate or cells[0].startswith("#") or has_tag:
            break
        first_index = index + 1
    return first_index, []


def _describe_schema(schema: ColumnSchema, header: list[str], context: ReadContext) -> None:
    roles = {
        "tokens": [schema.token],
        "tags": [schema.tag] if schema.entity_type is None else [schema.tag, schema.entity_type],
        "sentences": [*schema.keys, *schema.counters],
    }
    for role, indices in roles.items():
        if indices:
            names = (repr(get_column_name(index, header)) for index in indices)
            context.details[f"{role[:-1]} column"] = " and ".join(names)
    context.skipped[f"columns of tags besides column {schema.tag + 1}"] = schema.other_tag_count


def _group_rows(
    rows: Iterable[Row], schema: ColumnSchema, header: list[str], repairer: _RowRepairer, context: ReadContext
) -> Iterator[RawSequence]:
    """Yield the sentences of `rows`. One with an invalid row is rejected as a whole."""
    token, tag, width, entity_type, misc = (
        schema.token, schema.tag, schema.width, schema.entity_type, schema.misc,
    )  # fmt: skip
    has_keys = bool(schema.keys or schema.counters)
    has_token_numbers = schema.has_token_numbers
    previous_keys: dict[int, str] = {}
    tokens: list[str] = []
    tags: list[str] = []
    lines: list[int] = []
    error: InputError | None = None

    def end_sentence() -> Iterator[RawSequence]:
        nonlocal tokens, tags, lines, error
        if tokens and not error:
            yield RawSequence(tokens, tags, lines)
        tokens, tags, lines, error = [], [], [], None

    for line, cells in rows:
        if cells == header if cells else schema.ignores_empty_rows:  # a repeated header, or an empty row
            continue
        if not cells or "-DOCSTART-" in cells:
            yield from end_sentence()
            continue
        if cells[0][:1] == "#" and _is_comment(cells, schema, is_in_sentence=bool(tokens)):
            context.skipped["comment lines"] += 1
            continue
        if has_token_numbers and "-" in cells[0] and _ID_RANGE.fullmatch(cells[0]):
            context.skipped["multiword tokens"] += 1
            continue
        if has_keys and _starts_sentence(cells, schema, previous_keys):
            yield from end_sentence()
        if len(cells) != width or not (cells[token] and cells[tag]) or "\n" in cells[token]:
            if _MARKUP.fullmatch(" ".join(cells)) and (not tokens or cells[0].startswith("</")):
                context.skipped["markup rows"] += 1
                yield from end_sentence()
                continue
            try:
                cells = repairer.repair_row(cells, schema, line)
            except InputError as row_error:
                if not error:
                    context.reject_record(error := row_error, line)
                continue
            if not cells[token]:
                context.skipped["rows with an empty token"] += 1
                continue
        tokens.append(cells[token])
        lines.append(line)
        if entity_type is None or (cells[entity_type] in NO_TYPE and cells[tag] in "Oo"):
            tags.append(cells[tag])
        else:
            tags.append(f"{cells[tag]}-{cells[entity_type]}")
        if misc is not None and "EndOfSentence" in cells[misc]:
            yield from end_sentence()
    yield from end_sentence()


def _is_comment(cells: list[str], schema: ColumnSchema, *, is_in_sentence: bool) -> bool:
    """Return whether `cells`, which start with #, are a comment rather than the token # or a hashtag."""
    line = " ".join(cells)
    tag = cells[schema.tag] if len(cells) > schema.tag else ""
    has_space = " " in cells[0]
    if len(cells) == schema.width or has_space:
        if PREFIXED_TAG.fullmatch(tag):
            return False
        is_bare_tag = is_in_sentence or cells[0] != "#" or tag.isupper() or INTEGER.fullmatch(tag)
        if is_bare_tag and not has_space and "=" not in line and schema.token == 0:
            return False
    if "=" in line or has_space or len(cells) > schema.width or schema.token > 0:
        return True
    return not is_in_sentence and (len(cells) > 1 or not line.strip("#"))


def _starts_sentence(cells: list[str], schema: ColumnSchema, previous_keys: dict[int, str]) -> bool:
    """Return whether a key changes or a counter restarts at `cells`. Updates `previous_keys`."""
    is_start = False
    for index in schema.keys + schema.counters:
        if len(cells) > max(index, 1) and (value := cells[index]):
            previous, previous_keys[index] = previous_keys.get(index, ""), value
            if index in schema.keys:
                is_start |= value != previous
            elif "-" not in value:
                is_start |= (len(value), value) <= (len(previous), previous)
    return is_start


class _RowRepairer:
    """Recovers the token and the tag of an irregular row of `lines`, which `delimiter` separates."""

    def __init__(self, delimiter: str, lines: list[str]) -> None:
        self.delimiter, self.lines = delimiter, lines

    def repair_row(self, cells: list[str], schema: ColumnSchema, line: int) -> list[str]:
        """Return `cells`, padded to the width of `schema`. The token is empty only if its tag is O."""
        delimiter = self.delimiter
        if self._has_space_token(cells, schema, line):
            return [" ", *filter(None, cells)]
        if delimiter == "\t" and len(cells) == 1 and PREFIXED_TAG.fullmatch(cells[0].rpartition(" ")[2]):
            cells = cells[0].split()  # spaces typed for a tab
        elif delimiter == "\t" and len(cells) > schema.width == 2:
            cells = [cell for cell in cells if cell]  # tabs that align the columns
        padded = cells + [""] * (schema.width - len(cells))
        token, tag = padded[schema.token], padded[schema.tag]
        if not token and tag != "O":
            raise InputError("the row has no token")
        if "\n" in token:
            raise InputError(f"the token {format_value(token)} spans lines, so a quotation mark is unclosed")
        if not tag:
            raise InputError(f"the token {format_value(token)} has no tag")
        if len(cells) > schema.width and (delimiter == " " or not PREFIXED_TAG.fullmatch(tag)):
            cause = f"the row has {len(cells)} columns and the others have {schema.width}"
            raise InputError(f"{cause}; if a token contains the delimiter, separate the columns with tabs")
        return padded

    def _has_space_token(self, cells: list[str], schema: ColumnSchema, line: int) -> bool:
        """Corpora with one character a token also tag the spaces."""
        values = list(filter(None, cells))
        if schema.token or not self.lines or len(values) != schema.width - 1:
            return False
        has_tag = bool(PREFIXED_TAG.fullmatch(values[schema.tag - 1]))
        return has_tag and self.lines[line - 1].startswith(f" {self.delimiter}")
