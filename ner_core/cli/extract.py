"""`ner extract`."""

import csv
import json
import sys
from dataclasses import dataclass
from typing import Annotated

import typer
from typer import Argument, Option

from ner_core.cli.options import Device
from ner_core.errors import InputError
from ner_core.files import escape_csv_formula


def extract(
    files: Annotated[list[str], Argument(metavar="FILE...", help="PDFs, images, JSON words or text.")],
    model: Annotated[str, Option(help="A model's directory, or the bundled `invoice`.")] = "invoice",
    as_csv: Annotated[bool, Option("--csv", help="Print one table of values.")] = False,
    encoding: Annotated[str, Option(help="Of text and JSON files.")] = "utf-8",
    device: Device = "auto",
) -> None:
    """Find the fields of invoices: a line of JSON for each."""
    from ner_core.api import load_extractor
    from ner_core.invoices.extraction import COLUMNS, Extraction
    from ner_core.invoices.extractor import SAMPLE_PATH

    extractor = load_extractor(model, device)
    csv_writer = csv.writer(sys.stdout, lineterminator="\n")
    if as_csv:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        csv_writer.writerow(COLUMNS)
    has_failure = False
    for file in files:
        result: Extraction | _Failure
        try:
            # The sample is named by its path, so that the CSV output can serve as ground truth.
            result = extractor.extract(SAMPLE_PATH if file == "sample" else file, encoding=encoding)
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            result, has_failure = _Failure(file, error.cause), True
        if as_csv:
            csv_writer.writerow(result.to_row())
        else:
            print(result.to_json())
        sys.stdout.flush()
    if has_failure:
        raise typer.Exit(1)


@dataclass(frozen=True)
class _Failure:
    """The output for a `file` that cannot be read, in the two formats of `Extraction`."""

    file: str
    cause: str

    def to_json(self) -> str:
        return json.dumps({"document": self.file, "error": self.cause})

    def to_row(self) -> list[str]:
        from ner_core.invoices.fields import FIELDS

        cells = [self.file, *("" for _ in FIELDS), f"not read: {self.cause}"]
        return [escape_csv_formula(cell) for cell in cells]
