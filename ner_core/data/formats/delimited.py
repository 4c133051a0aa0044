"""Splitting a table's text into rows of cells: its delimiter, and whether its quotes are CSV quoting."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ner_core.errors import InputError

type Row = tuple[int, list[str]]  # the line number, and the cells without trailing empty ones

DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "vertical bars", " ": "spaces"}
QUOTING_ADVICE = 'write a quotation mark as """"'
_SAMPLE_LINES = 1000
_SAMPLE_LINE_LENGTH = 2000
_SPACE_WEIGHT = 0.6  # spaces also occur inside cells
_LABEL_STUDIO_FILLER = ["-X-", "_"]  # between the token and the tag, in its CoNLL export
_QUOTED_CELL = re.compile(r'(?<![^,;|\t\n])"(?:[^"\t\n]|"")*+"(?![^,;|\t\n])')
_MULTILINE_QUOTED_CELL = re.compile(r'(?<![^,;|\t\n])"(?![,;|\t ][^"]*\n)[^"]*(?:""[^"]*)*"')


def infer_delimiter(lines: list[str]) -> str:
    """Return the delimiter that gives the most `lines` an equal number of cells. Ties go to the first."""
    sample = [line[:_SAMPLE_LINE_LENGTH] for line in lines[:_SAMPLE_LINES]]
    sample = [line for line in sample if line.strip() and not line.startswith("#")] or sample
    sample = _MULTILINE_QUOTED_CELL.sub("x", "\n".join(sample)).split("\n")
    scores = {}
    for delimiter in DELIMITERS:
        width_counts = Counter(len(line.split(delimiter.strip(" ") or None)) for line in sample)
        row_count = max((count for width, count in width_counts.items() if width > 1), default=0)
        scores[delimiter] = row_count * (_SPACE_WEIGHT if delimiter == " " else 1)
    return max(scores, key=scores.__getitem__) if any(scores.values()) else " "


def parse_rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    """Yield each row of `lines`, with the white space around its cells removed."""
    if delimiter == " ":
        # Not `split()`, so that a no-break space stays in its token.
        for number, line in enumerate(lines, 1):
            cells = line.replace("\t", " ").split(" ")
            if "" in cells:
                cells = [cell for cell in cells if cell]
            if len(cells) > 4 and cells[1:3] == _LABEL_STUDIO_FILLER:  # the type has spaces
                cells[3:] = [" ".join(cells[3:])]
            yield number, cells
        return
    rows: Iterable[Row]
    if has_csv_quoting(lines, delimiter):
        rows = parse_csv_rows((f"{line}\n" for line in lines), delimiter, QUOTING_ADVICE)
    else:
        rows = enumerate((line.split(delimiter) for line in lines), 1)
    for number, cells in rows:
        cells = [cell.strip(" \t") for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        yield number, cells


def has_csv_quoting(lines: list[str], delimiter: str) -> bool:
    """Return whether the cells of `lines` are quoted. Otherwise a quotation mark is an ordinary token."""
    text = "\n".join(line for line in lines if '"' in line and not line.startswith("#"))
    remainder = _QUOTED_CELL.sub("x", text)
    if delimiter != "\t":
        return not re.search(rf'(?m)(?:^|[{delimiter}])(?<!")"[{delimiter}][^"\n]*$', remainder)
    return '"' not in remainder and bool(re.search(r'"""|[^\t\n]""[^\t\n]|"O"|"[^"\t\n]*,', text))


def parse_csv_rows(
    lines: Iterable[str], delimiter: str, advice: str, *, keep_spaces: bool = False
) -> Iterator[Row]:
    """Yield the CSV rows of `lines`, each with its first line. A syntax error ends with `advice`."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=not keep_spaces)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"the row is not valid CSV ({error}); {advice}", line=number) from None
