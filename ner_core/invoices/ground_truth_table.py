"""The header and the cells of a ground-truth CSV. `detect_task` imports this, so it imports no reader."""

import difflib
import io
import logging
import re
from pathlib import Path
from typing import NamedTuple

from ner_core.data.formats.delimited import parse_csv_rows
from ner_core.data.formats.source import format_value, read_text
from ner_core.errors import InputError
from ner_core.invoices.fields import FIELDS

# From the cell `document` to the end of its line.
_HEADER = re.compile(r"""(?im)(?:^|[\r,;\t])[ "]*document[ "]*(?:[,;\t]|\r?$)[^\r\n]*""")
_KNOWN_COLUMNS = ("", "document", "split", "problem", *FIELDS)

logger = logging.getLogger("ner_core")


class TableRow(NamedTuple):
    line: int
    cells: dict[str, str]  # by normalised column name


def is_ground_truth_csv(path: Path) -> bool:
    """Return whether one of the first ten rows of `path` has a field's name and a cell like `document`."""
    if path.suffix.lower() not in (".csv", ".tsv") or not path.is_file():
        return False
    with path.open(encoding="ascii", errors="ignore") as file:
        lines = file.read(2**14).replace("\0", "").splitlines()[:10]
    for line in lines:
        names = {_normalize_column_name(cell.strip('" ')) for cell in re.split("[,;\t]", line)}
        if names & set(FIELDS) and difflib.get_close_matches("document", names, n=1, cutoff=0.8):
            return True
    return False


def read_table_rows(path: Path, encoding: str) -> list[TableRow]:
    """Return the rows under the header of the CSV file `path`, which is decoded with `encoding`.

    The header is the first row with a cell `document`. It determines the delimiter.
    """
    text = read_text(path, encoding).removeprefix("\ufeff")
    header_match = _HEADER.search(text)
    if not header_match:
        raise InputError(
            f"no header row has the column `document` and fields such as {', '.join(FIELDS[:3])}"
        )
    delimiter = max(",;\t", key=header_match[0].count)
    header: list[str] = []
    rows = []
    for line, raw_cells in parse_csv_rows(
        io.StringIO(text, newline=""), delimiter, "check its quotation marks"
    ):
        cells = [cell.strip() for cell in raw_cells]
        names = [_normalize_column_name(cell) for cell in cells]
        if not header and "document" in names:
            header = names
            _check_header(header, path, line)
        elif header and any(cells) and names != header:
            if any(cells[len(header) :]):
                raise InputError(
                    "the row has more cells than the header; quote those with a comma", line=line
                )
            rows.append(
                TableRow(line, {name: cell for name, cell in zip(header, cells, strict=False) if name})
            )
    if not rows:
        raise InputError("there is no row under the header")
    return rows


def _normalize_column_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.lower())


def _check_header(names: list[str], path: Path, line: int) -> None:
    if not set(names) & set(FIELDS):
        raise InputError(f"the header has none of the fields {', '.join(FIELDS)}", line=line)
    if duplicates := [name for name in ("document", *FIELDS) if names.count(name) > 1]:
        raise InputError(f"the header has {duplicates[0]} twice; keep one", line=line)
    if unused_names := [name for name in names if name not in _KNOWN_COLUMNS]:
        logger.warning(
            "%s: these columns are not used: %s. The fields are %s.",
            path,
            ", ".join(map(format_value, unused_names[:20])),
            ", ".join(FIELDS),
        )
