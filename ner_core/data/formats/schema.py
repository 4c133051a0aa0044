"""The columns of a table that hold the tokens, the tags and the sentence boundaries."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from ner_core.data.formats import sequences, tag_columns
from ner_core.data.formats.context import ReadingError, make_ambiguity_error
from ner_core.data.formats.delimited import Row
from ner_core.data.formats.source import NoLabelsError, format_value
from ner_core.data.formats.tag_columns import TagLikeness, normalize_heading
from ner_core.data.reader_options import Column, ReaderOptions, format_option

TOKEN_HEADINGS = ("token", "tokens", "word", "words", "form", "tokentext", "text", "sentence")
TAG_HEADINGS = tag_columns.ENTITY_HEADINGS + tag_columns.GENERIC_HEADINGS
NO_TYPE = ("", "O", "_", "-")  # in a column of types, on a row that is outside every entity

_MAX_COLUMNS = 100  # that are examined
_MIN_VOCABULARY_RATIO = 10  # by which a later column's distinct values make the first look like POS tags
_SENTENCE_HEADING = re.compile(r"(?:sent|sentence)(?:id|idx|index|no|nr|num|number)?")
_DOCUMENT_HEADING = re.compile(r"(?:doc|document|file)(?:id|idx|no|name)?")
_NUMERIC_ID = re.compile(r"(?:(?:s|sent|sentence|d|doc)[\W_]*)?\d{1,30}(?:[-.]\d{1,9})?|", re.I)


@dataclass(frozen=True, kw_only=True)
class ColumnSchema:
    """The number of columns, and the index of each that is read."""

    width: int
    token: int
    tag: int
    entity_type: int | None = None  # if `tag` has only the letters B, I and O
    keys: tuple[int, ...] = ()  # a new value starts a sentence
    counters: tuple[int, ...] = ()  # a count that restarts does too
    has_token_numbers: bool = False  # in the first column
    misc: int | None = None  # HIPE marks the end of a sentence here
    ignores_empty_rows: bool = False  # because a column is known to identify the sentences
    other_tag_count: int = 0  # of the columns of entity tags that are not read


def is_header(cells: Sequence[str], options: ReaderOptions, *, needs_tag_heading: bool = True) -> bool:
    """Return whether `cells` name the columns: those that `options` name, or else tokens and tags."""
    requested = [options.token_column, options.tag_column, options.sentence_column]
    if any(_find_heading(cells, column) is not None for column in requested):
        return True
    headings = set(map(normalize_heading, cells))
    if headings.isdisjoint(TOKEN_HEADINGS) or any(map(sequences.PREFIXED_TAG.fullmatch, cells)):
        return False
    return not (needs_tag_heading and headings.isdisjoint(TAG_HEADINGS))


def find_column(option: str, column: Column | None, header: Sequence[str], width: int) -> int | None:
    """Return the index of `column`, the value of `option`, in a table with `header` and `width` columns."""
    if column is None:
        return None
    if (index := _find_heading(header, column)) is not None:
        return index
    if str(column).isdecimal() and 1 <= int(column) <= width:
        return int(column) - 1
    headings = f" or one of {', '.join(map(format_value, header[:20]))}" if header else ""
    raise ReadingError(f"`{option}` must be a number from 1 to {width}{headings}, got {column!r}")


def find_token_heading(header: Sequence[str]) -> int | None:
    """Return the index of the heading in `header` that names tokens or text, if any."""
    headings = list(map(normalize_heading, header))
    return next((headings.index(heading) for heading in TOKEN_HEADINGS if heading in headings), None)


def get_column_name(index: int, header: Sequence[str]) -> Column:
    """Return the heading of column `index`, or its number if `header` has no unique heading for it."""
    is_named = index < len(header) and header[index] and header.count(header[index]) == 1
    return header[index] if is_named else index + 1


def infer_schema(rows: list[Row], header: list[str], options: ReaderOptions) -> ColumnSchema:
    """Return the schema of the sample `rows`: from `options`, else from `header`, else from the values."""
    width, columns = _transpose_rows(rows, header)
    token = find_column("token_column", options.token_column, header, len(columns))
    tag = find_column("tag_column", options.tag_column, header, len(columns))
    sentence = find_column("sentence_column", options.sentence_column, header, len(columns))
    if token is None:
        token = find_token_heading(header[: len(columns)])
    if tag is None:
        tag = select_tag_index(columns, header, token)
    tag, entity_type = _pair_letters_with_types(columns, header, tag, token)
    others = [index for index in range(len(columns)) if index not in (token, tag, entity_type)]
    if token is None:
        token = _select_token_column(columns, [index for index in others if index != sentence] or others)
        others.remove(token)

    headings = {index: normalize_heading(header[index]) for index in others if header}
    if sentence is None:
        named = [index for index in headings if _SENTENCE_HEADING.fullmatch(headings[index])]
        keys = named + [index for index in headings if _DOCUMENT_HEADING.fullmatch(headings[index])]
    else:
        named = keys = [sentence]
    counters: list[int] = []
    has_empty_rows = any(first and not second for (_, first), (_, second) in pairwise(rows[:-1]))
    for index in [] if named else [index for index in others if index not in keys]:
        is_id = index < token or headings.get(index, "").endswith("id")
        if index < token and _is_numeric(columns[index]):
            (keys if _is_repetitive(columns[index]) else counters).append(index)
        elif is_id and not has_empty_rows and _is_grouping(columns[index]):
            keys.append(index)
    ratings = [tag_columns.rate_tag_likeness(columns[index]) for index in others]
    return ColumnSchema(
        width=width,
        token=token,
        tag=tag,
        entity_type=entity_type,
        keys=tuple(keys),
        counters=tuple(counters),
        has_token_numbers=0 in counters and "1" in columns[0],
        misc=next((index for index in headings if headings[index] == "misc"), None),
        ignores_empty_rows=bool(named),
        other_tag_count=0 if options.tag_column else ratings.count(TagLikeness.ENTITY_TAGS),
    )


def select_tag_index(columns: Sequence[Sequence[str]], header: Sequence[str], token: int | None) -> int:
    """Return the index of the one of `columns` that has the tags. It is not `token`."""
    indices = {get_column_name(index, header): index for index in range(len(columns)) if index != token}
    if not header:
        ratings = {name: tag_columns.rate_tag_likeness(columns[index]) for name, index in indices.items()}
        first_rating = ratings.pop(1, TagLikeness.NONE)
        # Integers before the last column are IDs.
        names = [name for name in ratings if ratings[name] > TagLikeness.INTEGERS or name == len(columns)]
        # A token may resemble a tag, so the first column needs clearly better values than the others.
        other_rating = max((ratings[name] for name in names), default=TagLikeness.NONE)
        if first_rating >= TagLikeness.ONLY_OUTSIDE > other_rating or (
            len(columns) > 2 and first_rating == TagLikeness.ENTITY_TAGS > other_rating
        ):
            names = [1]
        indices = {name: indices[name] for name in names}
    if (
        name := tag_columns.select_tag_column({name: columns[index] for name, index in indices.items()})
    ) is not None:
        return indices[name]
    advice = f"if this is labelled data, pass {format_option('tag_column', 'NAME')}"
    raise NoLabelsError(f"there is no column of tags, such as O and B-PER; {advice}")


def _find_heading(header: Sequence[str], column: Column | None) -> int | None:
    if not isinstance(column, str) or column.isdecimal():
        return None
    if column in header:
        return header.index(column)
    return next((index for index, cell in enumerate(header) if cell.casefold() == column.casefold()), None)


def _transpose_rows(rows: list[Row], header: list[str]) -> tuple[int, list[list[str]]]:
    """Return the width of the table, and the values of each column in the regular ones of `rows`."""
    data_rows = [cells for _, cells in rows if cells and "-DOCSTART-" not in cells]
    data_rows = [cells for cells in data_rows if not cells[0].startswith("#")] or data_rows
    width_counts = Counter(len(cells) for cells in data_rows if len(cells) > 1)
    if not width_counts:
        line = next((number for number, cells in rows if cells), None)
        raise NoLabelsError("there is no column of tags: each row needs a token and its tag", line=line)
    if header:
        width = len(header)
        data_rows = [cells + [""] * (width - len(cells)) for cells in data_rows]
    else:
        width = max(width_counts, key=lambda width: (width_counts[width], width))
        data_rows = [cells for cells in data_rows if len(cells) == width]
    return width, [[cells[index] for cells in data_rows] for index in range(min(width, _MAX_COLUMNS))]


def _pair_letters_with_types(
    columns: list[list[str]], header: list[str], tag: int, token: int | None
) -> tuple[int, int | None]:
    """Return `tag` and `None`, or the columns of B, I and O and of the type if `tag` is one of the two."""
    letters = [
        index
        for index, values in enumerate(columns)
        if index != token
        and tag_columns.has_only_letters(values)
        and (header or "O" in values or "o" in values)
    ]
    pairs = [
        (letter, index)
        for letter in letters
        for index, values in enumerate(columns)
        if tag in (letter, index)
        and index not in (*letters, token)
        and sequences.infer_tag_style(Counter(filter(None, values))) == "type"
        and any(value not in NO_TYPE for value in values)
        and all(
            (value in NO_TYPE) == (position in "Oo")
            for value, position in zip(values, columns[letter], strict=True)
        )
    ]
    if len(pairs) > 1 and tag in letters:
        samples = {get_column_name(index, header): _format_sample(columns[index]) for _, index in pairs}
        raise make_ambiguity_error("several columns could hold the entity types", "tag_column", samples)
    return pairs[0] if pairs else (tag, None)


def _select_token_column(columns: list[list[str]], indices: list[int]) -> int:
    """Return the first of `indices` that is no ID, as in every CoNLL format."""
    textual = [index for index in indices if not _is_numeric(columns[index])] or indices
    first, *others = [index for index in textual if not _is_grouping(columns[index])] or textual
    min_size = _MIN_VOCABULARY_RATIO * len(set(columns[first]))
    if larger := [index for index in others if len(set(columns[index])) > min_size]:
        samples = {index + 1: _format_sample(columns[index]) for index in (first, *larger)}
        raise make_ambiguity_error("several columns could hold the tokens", "token_column", samples)
    return first


def _is_numeric(values: list[str]) -> bool:
    return all(map(_NUMERIC_ID.fullmatch, values))


def _is_repetitive(values: list[str]) -> bool:
    """Return whether most of `values` are empty or equal to the previous one."""
    return 2 * sum(value in ("", previous) for previous, value in pairwise(values)) >= len(values) - 1


def _is_grouping(values: list[str]) -> bool:
    """Return whether `values` identify runs of rows: they repeat, and none recurs after another."""
    runs = [value for value, _ in groupby(filter(None, values))]
    return len(values) > 1 and _is_repetitive(values) and len(runs) == len(set(runs))


def _format_sample(values: list[str]) -> str:
    return format_value(" ".join(value for value in values if value not in NO_TYPE))
