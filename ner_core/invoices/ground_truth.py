"""Ground truth: a CSV with a row for each document and a column for each field."""

import re
from dataclasses import dataclass
from pathlib import Path

from ner_core.data.formats.source import add_error_location, format_value, warn_skipped
from ner_core.data.splits import remove_copies
from ner_core.errors import InputError
from ner_core.files import hash_file
from ner_core.invoices.document import Document
from ner_core.invoices.fields import AMOUNT_FIELDS, DATE_FIELDS, FIELDS, GroundTruth
from ner_core.invoices.ground_truth_table import TableRow, read_table_rows
from ner_core.invoices.parsers import DocumentLocale, parse_value
from ner_core.invoices.parsers.locale_inference import infer_locale_from_numbers
from ner_core.invoices.readers import read_document
from ner_core.paths import StrPath, expand_user


@dataclass(frozen=True)
class LabelledDocument:
    """The document at `path` and its `ground_truth`, from `line` of `csv_path`."""

    path: Path
    ground_truth: GroundTruth
    split: str  # the cell in the column `split`, or empty
    csv_path: Path
    line: int

    def read_document(self) -> Document:
        """Read the file at `path`. An error also names the CSV and its line."""
        try:
            return read_document(self.path)
        except InputError as error:
            hint = "" if self.path.exists() else " (paths are relative to the CSV's directory)"
            raise type(error)(f"{error}{hint}", self.csv_path, self.line) from None

    def hash_document(self) -> str:
        """Return a key that copies of the file share. A missing file is reported when it is read."""
        return hash_file(self.path) if self.path.is_file() else str(self.path)

    def is_in_split(self, split: str) -> bool:
        """Return whether the column `split` has the value `split`, ignoring case."""
        return self.split.lower() == split.lower()


def read_ground_truth(
    file: StrPath, *, encoding: str = "utf-8", split: str | None = None
) -> list[LabelledDocument]:
    """Return the rows of a ground-truth CSV that have a value. Their documents are not opened.

    Args:
        file: The CSV. The paths in its column `document` are relative to its directory.
        encoding: Of the CSV.
        split: If given, only the rows with this value in the column `split` are returned.
    """
    csv_path = expand_user(file)
    with add_error_location(csv_path):
        rows = read_table_rows(csv_path, encoding)
    numeric_cells = (row.cells.get(field, "") for row in rows for field in (*DATE_FIELDS, *AMOUNT_FIELDS))
    locale = infer_locale_from_numbers(" ; ".join(numeric_cells))

    documents_by_path: dict[Path, LabelledDocument] = {}
    for row in rows:
        with add_error_location(csv_path, row.line):
            if not (name := row.cells.get("document")):
                raise InputError("the row has no document path")
            path = csv_path.parent / name.replace("\\", "/")
            if duplicate := documents_by_path.get(path):
                raise InputError(f"{format_value(name)} is also on line {duplicate.line}; keep one row")
            documents_by_path[path] = LabelledDocument(
                path, _parse_row(row, locale), row.cells.get("split", ""), csv_path, row.line
            )

    documents = list(documents_by_path.values())
    if split is not None:
        documents = [document for document in documents if document.is_in_split(split)]
        if not documents:
            raise InputError(f"no row has {format_value(split)} in the column `split`", csv_path)
    labelled_documents = [document for document in documents if document.ground_truth]
    if not labelled_documents:
        raise InputError("no row has a value for any field", csv_path)
    warn_skipped(csv_path, len(documents) - len(labelled_documents), "rows with no value")
    return labelled_documents


def exclude_test_rows(documents: list[LabelledDocument]) -> list[LabelledDocument]:
    """Return `documents` without those whose split is `test`, and without copies of their files."""
    csv_path = documents[0].csv_path
    test_documents = [document for document in documents if document.is_in_split("test")]
    other_documents = [document for document in documents if not document.is_in_split("test")]
    if not other_documents:
        raise InputError("every row has `test` in the column `split`, so none is left for training", csv_path)
    warn_skipped(csv_path, len(test_documents), "rows whose split is test")
    train_documents = remove_copies(other_documents, test_documents, LabelledDocument.hash_document, "test")
    warn_skipped(csv_path, len(other_documents) - len(train_documents), "rows whose document is also in test")
    return train_documents


def _parse_row(row: TableRow, locale: DocumentLocale) -> GroundTruth:
    return {field: _parse_cell(field, cell, locale) for field in FIELDS if (cell := row.cells.get(field))}


def _parse_cell(field: str, cell: str, locale: DocumentLocale) -> tuple[str, ...]:
    if cell.lstrip("'") in ("-", "–", "—"):
        return ()
    values = []
    for text in filter(None, (alternative.strip().removeprefix("'") for alternative in cell.split("|"))):
        if re.fullmatch(r"\d[.,]\d+E\+\d+", text):
            raise InputError(f"a spreadsheet rounded {field} to {text}; format the column as text")
        parsed = parse_value(field, text, locale)
        # A code that fails its checksum is accepted, because the invoice may print it that way.
        if parsed.problem and field in (*DATE_FIELDS, *AMOUNT_FIELDS):
            example = "2025-03-14" if field in DATE_FIELDS else "1250.00"
            raise InputError(f"{field} {format_value(text)}: {parsed.problem}; write it like {example}")
        values.append(parsed.value)
    return tuple(values)
