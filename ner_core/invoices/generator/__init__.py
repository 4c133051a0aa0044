"""Synthetic labelled invoices. A template's id determines its split, so no two splits share a template.

An invoice is a function of two random sources. `Template` hashes the template's id with the name of each
choice, and one `Random` is drawn from in sequence. So renaming a choice, or adding, removing or reordering a
draw, changes the output, even where the drawn value is unused.
"""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

from ner_core.files import atomic_write
from ner_core.invoices.fields import FIELDS
from ner_core.invoices.generator.invoice import Invoice, generate_invoice

__all__ = ["VERSION", "Invoice", "generate_invoice", "get_split", "invoices", "save"]

VERSION = 2  # increment it when the words or annotations of some template and seed change

_SPLIT_CYCLE = ["train"] * 12 + ["dev"] * 3 + ["test"] * 5


def get_split(template_id: int) -> str:
    """Return the split of `template_id`: `train`, `dev` or `test`."""
    return _SPLIT_CYCLE[template_id % len(_SPLIT_CYCLE)]


def invoices(
    split: str, total: int = 3000, *, layouts: int = 600, seed: int = 0, scanned: float = 0.25
) -> Iterator[Invoice]:
    """Generate one split of a corpus.

    Args:
        split: `train` (60% of the corpus), `dev` (15%) or `test` (25%).
        total: The number of invoices in all three splits.
        layouts: The number of templates in all three splits; a multiple of 20.
        seed: Determines the invoices' data. It does not change the templates.
        scanned: The probability that an invoice has OCR noise.
    """
    if split not in _SPLIT_CYCLE:
        raise ValueError(f"`split` must be train, dev or test, got {split!r}")
    if layouts < 1 or layouts % len(_SPLIT_CYCLE):
        raise ValueError(f"`layouts` must be a positive multiple of {len(_SPLIT_CYCLE)}, got {layouts}")
    return (
        generate_invoice(index % layouts, f"{seed}/{index}", scan_probability=scanned)
        for index in range(total)
        if get_split(index) == split
    )


def save(invoices: Iterable[Invoice], folder: Path) -> Path:
    """Write `invoices` as PDFs into the directory `folder`, and return the path of their ground-truth CSV."""
    csv_path = folder / "gold.csv"
    with (
        atomic_write(csv_path) as temporary_csv,
        temporary_csv.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["document", "split", "layout", "language", *FIELDS])
        for number, invoice in enumerate(invoices, 1):
            name = f"docs/{number:05}.pdf"
            with atomic_write(folder / name) as temporary_pdf:
                temporary_pdf.write_bytes(invoice.to_pdf())
            values = ("|".join(invoice.ground_truth[field]) or "-" for field in FIELDS)
            writer.writerow(
                [name, get_split(invoice.template_id), invoice.template_id, invoice.language, *values]
            )
    return csv_path
