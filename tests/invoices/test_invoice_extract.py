"""`ner extract`, and training on ground truth, as a user runs them."""

import csv
import io
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ner_core
from ner_core import InputError
from ner_core.cli import app
from ner_core.invoices import generator, train
from ner_core.invoices.baseline import KeywordBaseline
from ner_core.invoices.extraction import get_values
from ner_core.invoices.extractor import SAMPLE_PATH
from ner_core.invoices.fields import FIELDS
from ner_core.invoices.ground_truth_table import is_ground_truth_csv
from ner_core.invoices.readers import read_document
from ner_core.invoices.scoring import score_fields

INVOICE_TEXT = """\
Quillon Roofing Ltd
14 Harbour Road
Leeds LS1 4AB

INVOICE

Invoice number:   QR-20418
Customer number:  77120
Invoice date:     14 March 2025
Due date:         13 April 2025

Subtotal          1,000.00
VAT 20%             200.00
Total             1,200.00

IBAN: GB33 BUKB 2020 1555 5555 55
"""


@pytest.fixture(autouse=True)
def temporary_cwd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_cli(*arguments):
    return CliRunner().invoke(app, arguments)


def extract_text(text):
    Path("a.txt").write_text(text, encoding="utf-8")
    return ner_core.extract("a.txt")


def test_extract_finds_every_field_of_plain_invoice():
    assert get_values(extract_text(INVOICE_TEXT).fields) == {
        "iban": "GB33BUKB20201555555555", "invoice_number": "QR-20418", "invoice_date": "2025-03-14",
        "due_date": "2025-04-13", "total_inclusive": "1200.00", "total_exclusive": "1000.00",
        "total_vat": "200.00", "communication": None, "seller_name": "Quillon Roofing Ltd",
        "seller_address": "14 Harbour Road, Leeds LS1 4AB",
    }  # fmt: skip
    assert (
        get_values(ner_core.Extractor(KeywordBaseline()).extract("a.txt").fields)["due_date"] == "2025-04-13"
    )


def test_absent_field_is_null_and_invalid_iban_is_flagged():
    lines = [line for line in INVOICE_TEXT.splitlines() if not line.startswith(("Due", "Invoice number"))]
    fields = extract_text("\n".join(lines).replace("5555 55\n", "").replace("BUKB 2020", "BUKB 2021")).fields
    assert fields["due_date"] is None and fields["invoice_number"] is None
    assert "checksum" in fields["iban"].problem


def test_bundled_model_f1_on_unseen_templates():
    invoices = list(generator.invoices("dev", 300, seed=1))
    predictions = ner_core.load("invoice").extract_fields([invoice.document for invoice in invoices])
    assert (
        score_fields([invoice.ground_truth for invoice in invoices], map(get_values, predictions)).f1 > 0.93
    )


def test_field_box_covers_its_word():
    field, (page,) = ner_core.extract("sample").fields["invoice_number"], read_document(SAMPLE_PATH).pages
    x, y = (field.box.left + field.box.right) / 2, (field.box.top + field.box.bottom) / 2
    covered_words = [
        text for text, box in page.words if box.left < x < box.right and box.top < y < box.bottom
    ]
    assert len(covered_words) == 1 and field.text in covered_words[0]


def test_extract_continues_after_unreadable_file():
    Path("=broken.pdf").write_text("not a PDF")
    result = run_cli("extract", "=broken.pdf", "sample", "missing.pdf")
    broken, sample, missing = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1 and "damaged" in broken["error"] and "no such file" in missing["error"]
    assert tuple(sample["fields"]) == FIELDS and result.stderr.count("Error") == 2
    assert set(sample["fields"]["iban"]) == {"value", "text", "confidence", "page", "box", "problem"}
    rows = list(csv.DictReader(io.StringIO(run_cli("extract", "=broken.pdf", "sample", "--csv").stdout)))
    assert rows[0]["document"] == "'=broken.pdf" and "not read" in rows[0]["problem"]
    assert rows[1]["iban"] == sample["fields"]["iban"]["value"]
    assert rows[1]["communication"].startswith("'+++")


def test_html_has_page_image_and_escapes_text():
    html = extract_text(INVOICE_TEXT.replace("Quillon", "Q<i>"))._repr_html_()
    assert html.count("<img") == 1 and "<i>" not in html and "QR-20418" in html


def test_training_learns_new_label_and_keeps_other_fields(monkeypatch):
    monkeypatch.setattr(train, "REPLAY_INVOICE_COUNT", 10)
    rows = ["document,invoice_number,due_date,split"]
    for index in range(8):
        text = INVOICE_TEXT.replace("Invoice number:   QR-20418\n", "").replace(
            "77120", f"{index + 1}1{7 * index}53"
        )
        Path(f"{index}.txt").write_text(text.replace("Customer number", "Docket"))
        due_date = "2031-01-01" if index == 0 else ""
        rows.append(f"{index}.txt,{index + 1}1{7 * index}53,{due_date},{'test' if index > 5 else 'train'}")
    Path("gold.csv").write_text("\n".join(rows))
    result = run_cli("train", "gold.csv", "--out", "model", "--epochs", "8")
    assert result.exit_code == 0 and "Learning from 6 documents" in result.stderr
    assert "0.txt: due_date 2031-01-01 is not on the page" in result.stderr
    scores = json.loads(run_cli("evaluate", "model", "gold.csv", "--split", "test", "--json").stdout)
    assert (scores["f1"], scores["support"]) == (1, 2)
    adapted_values, source_values = (
        get_values(ner_core.extract("7.txt", model).fields) for model in ("model", None)
    )
    assert adapted_values == source_values | {"invoice_number": "814953"}


def test_model_for_other_task_is_rejected():
    Path("gold.csv").write_text("Document;Invoice number\na.txt;1\n")
    assert is_ground_truth_csv(Path("gold.csv"))
    assert "ner extract" in str(run_cli("tag", "invoice").exception)
    assert "ner tag" in str(run_cli("extract", "sample", "--model", "gene").exception)
    with pytest.raises(InputError, match="tags text"):
        ner_core.train("gold.csv", source="gene")
    Path("tokens.csv").write_text("document,token,tag\n1,Ilse,B-PER\n")
    assert not is_ground_truth_csv(Path("tokens.csv"))


def test_csv_output_is_valid_ground_truth():
    Path("broken.pdf").write_text("not a PDF")
    Path("pounds.txt").write_text(INVOICE_TEXT.replace("1,200", "£1,200"), encoding="cp1252")
    result = run_cli("extract", "caf\udce9.pdf", "broken.pdf", "sample", "--csv")
    Path("gold.csv").write_bytes(result.stdout_bytes)
    assert json.loads(run_cli("evaluate", "invoice", "gold.csv", "--json").stdout)["f1"] == 1
    assert "1200.00" in run_cli("extract", "pounds.txt", "--encoding", "cp1252").stdout
    Path("gold.csv").write_text("document,iban\nbroken.pdf,\ngone.pdf,-\n")
    with pytest.raises(InputError, match=r"gold.csv, line 3: gone.pdf.*CSV's directory"):
        ner_core.load("invoice").evaluate("gold.csv")


def test_extract_continues_after_name_that_starts_with_tilde():
    Path("~$inv.pdf").write_text("a lock file")
    Path("~draft.txt").write_text(INVOICE_TEXT)
    result = run_cli("extract", "~$inv.pdf", "~draft.txt", "sample")
    assert ["error" in json.loads(line) for line in result.stdout.splitlines()] == [True, False, False]
