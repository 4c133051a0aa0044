from pathlib import Path

import pytest

from ner_core.errors import InputError
from ner_core.invoices.alignment import align_values
from ner_core.invoices.document import Document
from ner_core.invoices.ground_truth import read_ground_truth
from ner_core.invoices.readers import read_document
from ner_core.invoices.readers.plain_text import parse_text_pages
from ner_core.invoices.scoring import compute_segment_recall, score_fields
from ner_core.invoices.segments import segment

HYBRID_CSV = Path(__file__).parents[3] / "shared/data/invoices/hybrid/gold.csv"


def write_and_read(tmp_path, text):
    (tmp_path / "gold.csv").write_bytes(text.encode())
    return read_ground_truth(tmp_path / "gold.csv")


@pytest.mark.parametrize(
    "text",
    [
        "document,invoice_date,total_inclusive,iban,due_date\nin/a.pdf,2024-03-14,1250.50,-,\n",
        "\ufeffDocument;Invoice date;Total inclusive;IBAN\r\nin\\a.pdf;14.03.2024;1.250,50 €;-\r\n;;;\r\n",
        'Books, 2024\n\n"iban", "total_inclusive","invoice_date","document"\n-,"1,250.5",3/14/24, in/a.pdf',
        "sep=\t\rdocument\tinvoice_date\ttotal_inclusive\tiban\t\rin/a.pdf\t14 Mar 2024\t1250,5\t'-\t\r",
    ],
)
def test_read_ground_truth_accepts_csv_dialects(tmp_path, text):
    (row,) = write_and_read(tmp_path, text)
    assert row.path == tmp_path / "in/a.pdf"
    assert row.ground_truth == {
        "invoice_date": ("2024-03-14",),
        "total_inclusive": ("1250.50",),
        "iban": (),
    }


def test_other_rows_resolve_ambiguous_date(tmp_path, caplog):
    first, _ = write_and_read(
        tmp_path, "document,due_date,split,invoice_numbr\na,02/03/2024,dev,1\nb,02/17/2024,dev,2"
    )
    assert first.ground_truth == {"due_date": ("2024-02-03",)}
    assert first.split == "dev"
    assert 'not used: "invoice_numbr"' in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,iban\na,-", "column `document`"),
        ("document,price\na,1", "line 1: .*none of the fields"),
        ("document,iban,IBAN\na,-,-", "iban twice"),
        ("document,iban\n", "no row under"),
        ("document,iban\n,-", "line 2: .*no document"),
        ("document,iban\na,-\na,-", "line 3: .*line 2"),
        ("document,total_vat\na,1,50", "line 2: .*more cells"),
        ('document,iban\n"a,-\n', "line 2: .*not valid CSV"),
        ("document,due_date\na,02/03/2024", "line 2: .*day and month"),
        ("document,due_date\na,45365", "line 2: .*not a whole date"),
        ("document,total_vat\na,1.250", "line 2: .*decimal mark"),
        ("document,invoice_number\na,1.23E+11", "line 2: .*as text"),
    ],
)
def test_invalid_ground_truth_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"gold\.csv.*{message}"):
        write_and_read(tmp_path, text)


def test_align_values_prefers_labelled_occurrences():
    page = """\
Großmann & Ixum Ltd.

Invoice no:   42
Order date:   2 March 2024
Date:         02/03/2024
Due date:     2 March 2024

Lamp      42     1 000,00

Subtotal         1 000,00
Total            1 210,00
Pay to BE68 539O 0754 7034
"""
    document = Document(tuple(parse_text_pages(page)))
    ground_truth = {
        "iban": ("BE68539007547034",),
        "invoice_number": ("42",),
        "invoice_date": ("2024-03-02",),
        "due_date": ("2024-03-02",),
        "total_inclusive": ("1210.00",),
        "total_exclusive": ("1000.00",),
        "total_vat": ("210.00",),
        "communication": (),
        "seller_name": ("GROSSMANN & IXUM LTD",),
    }
    alignment = align_values(document, ground_truth)
    lines = [(field, document.locate(offsets).box.top / 12) for field, offsets in alignment.annotations]
    assert alignment.missing_fields == ("total_vat",)
    assert lines == [
        ("iban", 11),
        ("invoice_number", 2),
        ("invoice_date", 4),
        ("due_date", 5),
        ("total_inclusive", 10),
        ("total_exclusive", 9),
        ("seller_name", 0),
    ]


def test_score_fields_handles_alternative_absent_and_unknown_values():
    ground_truths = [
        {"iban": ("A1", "B2")},
        {"iban": ("A1",)},
        {"iban": ("A1",)},
        {"iban": ()},
        {"iban": ()},
        {},
    ]
    predictions = [{"iban": value} for value in ("b 2", "C3", None, "A1", None, "A1")]
    scores = score_fields(ground_truths, predictions).types["iban"]
    assert (scores.precision, scores.recall, scores.f1, scores.support) == pytest.approx(
        (1 / 3, 1 / 3, 1 / 3, 3)
    )


@pytest.mark.skipif(not HYBRID_CSV.exists(), reason="the real invoices are absent")
def test_real_values_are_aligned_and_recalled_by_segments():
    segmented_documents = []
    for row in read_ground_truth(HYBRID_CSV):
        if row.split == "dev":
            alignment = align_values(document := read_document(row.path), row.ground_truth)
            assert alignment.missing_fields == (), row.path
            segmented_documents.append((segment(document), alignment.annotations))
    assert min(compute_segment_recall(segmented_documents).values()) == 1


def test_unused_columns_are_logged(tmp_path, caplog):
    (tmp_path / "gold.csv").write_text("Document,Invoice Number,Total,split\na.pdf,7,9.50,dev\n")
    read_ground_truth(tmp_path / "gold.csv")
    assert 'not used: "total".' in caplog.text
