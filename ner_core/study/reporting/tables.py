"""Displaying a table in a notebook, and reading and writing `results.csv` and `claims.csv`."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from filelock import FileLock

from ner_core.errors import InputError
from ner_core.files import escape_csv_formula, write_text
from ner_core.paths import get_cache_directory
from ner_core.study.reporting.claims import Claim


class Result(NamedTuple):
    """A row of `results.csv`. The field names are its columns."""

    notebook: str
    table: str
    system: str
    corpus: str
    fraction: float
    metric: str
    paper: float
    mean: float
    sd: float
    seeds: int
    stand_in: str  # the substitutions


RESULTS_FILE, CLAIMS_FILE = "results.csv", "claims.csv"
COLUMNS = {RESULTS_FILE: list(Result._fields), CLAIMS_FILE: list(Claim._fields)}
FOREIGN_FILE_ERROR = (
    "a study would overwrite this file, but did not write it; choose another output directory"
)
EFFECTS_NOTE = "Effects are in F1 points unless the claim says otherwise; low and high bound a 95% interval."
FRACTIONS_NOTE = "± is the standard deviation over seeds, and the paper's value is in brackets."


def display_table(table: pd.DataFrame, title: str, note: str = "") -> None:
    """Display `table` between `title` and `note`, as HTML and as plain text, which nbval compares."""
    from IPython.display import display

    formatted = table.map(_format_for_display).rename(columns={"stand_in": "substitutions"})
    has_index = any(table.index.names)
    text = f"{title}\n{formatted.to_string(index=has_index)}\n{note}".strip()
    html = f"<p><b>{escape(title)}</b></p>{formatted.to_html(index=has_index, border=0)}"
    html += f"<p><small>{escape(note)}</small></p>"
    display({"text/plain": text, "text/html": html}, raw=True)


def _format_for_display(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:z.2f}" if isinstance(value, float) else str(value)


def pivot_by_fraction(results: pd.DataFrame) -> pd.DataFrame:
    """Return `results` with a row per system and a column per fraction. See `FRACTIONS_NOTE`."""

    def format_entry(result: pd.Series) -> str:
        entry = f"{result['mean']:.1f}"
        if pd.notna(result["sd"]):
            entry += f" ±{result['sd']:.1f}"
        if pd.notna(result["paper"]):
            entry += f" ({result['paper']:.0f})"
        return entry

    results = results.assign(
        entry=results.apply(format_entry, axis=1), fraction=results["fraction"].map("{:g}%".format)
    )
    table = results.pivot_table("entry", "system", "fraction", aggfunc="first", sort=False)
    return table.rename_axis(columns=None)


def merge_substitutions(table: pd.DataFrame) -> str:
    """Return the distinct notes in the column `stand_in` of `table`, separated by semicolons."""
    return "; ".join(dict.fromkeys(note for notes in table["stand_in"] for note in notes.split("; ") if note))


def format_substitutions_note(substitutions: str) -> str:
    """Return the sentence that names `substitutions` under a table or figure. It is empty if they are."""
    return f"Substitutions: {substitutions}." if substitutions else ""


def read_table(path: Path) -> pd.DataFrame:
    """Read `path`, whose name is a key of `COLUMNS`, as strings. A missing or empty file has no rows.

    Raise `InputError` if the file has other columns.
    """
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
    except FileNotFoundError, pd.errors.EmptyDataError:
        return pd.DataFrame(columns=COLUMNS[path.name])
    except ValueError:
        raise InputError(FOREIGN_FILE_ERROR, path) from None
    if list(table.columns) != COLUMNS[path.name]:
        raise InputError(FOREIGN_FILE_ERROR, path)
    return table


def replace_rows(path: Path, notebook: str, rows: Iterable[tuple[Any, ...]]) -> None:
    """Replace the rows of `notebook` in the table `path` with `rows`."""
    new_rows = pd.DataFrame([list(map(_format_for_csv, row)) for row in rows], columns=COLUMNS[path.name])
    with FileLock(get_cache_directory("running") / "tables.lock"):
        table = read_table(path)
        table = pd.concat([table[table["notebook"] != notebook], new_rows])
        table = table.sort_values("notebook", kind="stable")
        write_text(path, table.to_csv(index=False, lineterminator="\n"))


def _format_for_csv(value: Any) -> str:
    if isinstance(value, str):
        return escape_csv_formula(value)
    return "" if pd.isna(value) else f"{round(float(value), 6):.10g}"
