"""Code that is defined in the notebooks, and nbval's check of their outputs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from study_support import make_study, read_code_cells

import ner_core
from ner_core.files import hash_file, hash_json
from ner_core.invoices.baseline import KeywordBaseline
from ner_core.invoices.extraction import get_values
from ner_core.invoices.ground_truth import read_ground_truth
from ner_core.invoices.scoring import score_fields
from ner_core.models.presets import PRESETS
from ner_core.paths import BUNDLED_ROOT
from ner_core.serialization import find_model
from ner_core.study.profiles import FAMILY_TRAINING
from ner_core.study.runs.record import STATISTIC_PREFIX, get_committed_path


@pytest.fixture(scope="module")
def input_hashes():
    """The names that the cell of notebook 08 with the tag `input-hashes` defines."""
    cells = read_code_cells("08_invoice_extraction")
    (source,) = (cell.source for cell in cells if "input-hashes" in cell.metadata.get("tags", []))
    namespace = {}
    exec(source, namespace)
    return SimpleNamespace(**namespace)


def test_invoice_set_hash_depends_on_ground_truth_and_documents(input_hashes):
    hashes = set()
    for total, text in (("1.00", "Total 1.00"), ("2.00", "Total 1.00"), ("2.00", "Total: 2.00")):
        Path("gold.csv").write_text(f"document,total_inclusive\ninvoice.txt,{total}\n")
        Path("invoice.txt").write_text(text)
        hashes.add(input_hashes.hash_invoice_set(Path("gold.csv")))
    assert len(hashes) == 3


def test_extraction_code_hash_depends_on_selection_code(input_hashes):
    package_copy = shutil.copytree(BUNDLED_ROOT / "ner_core" / "invoices", Path("invoices"))
    assert input_hashes.hash_extraction_code(package_copy) == input_hashes.code_inputs["code"]
    with (package_copy / "selection.py").open("a") as file:
        file.write("THRESHOLD = 0\n")
    assert input_hashes.hash_extraction_code(package_copy) != input_hashes.code_inputs["code"]


def test_committed_real_invoice_scores_match_current_code(input_hashes, data_directory, fp32):
    """After an intended change, run `ner study 08 --publish` with the data."""
    if not data_directory or not (ground_truth_path := data_directory / "invoices/hybrid/gold.csv").exists():
        pytest.skip("NER_DATA has no real invoices")
    model_checksum = hash_file(find_model("invoice") / "model.json")
    cache_key = ["real invoices", "hybrid", model_checksum, FAMILY_TRAINING["invoices"].version]
    stored = json.loads(get_committed_path(STATISTIC_PREFIX + hash_json(cache_key)).read_bytes())
    assert stored["inputs"]["data"] == input_hashes.hash_invoice_set(ground_truth_path)
    rows = read_ground_truth(ground_truth_path, split="test")
    documents = [row.read_document() for row in rows]
    extractors = {"keywords": ner_core.Extractor(KeywordBaseline()), "invoice": ner_core.load("invoice")}
    for system, extractor in extractors.items():
        values = map(get_values, extractor.extract_fields(documents))
        scores = score_fields([row.ground_truth for row in rows], values)
        actual = {field: 100 * field_scores.f1 for field, field_scores in scores.types.items()}
        assert actual == pytest.approx(stored["value"][system])


def test_data_notebook_counts_ontonotes_telephone_conversations(ontonotes):
    for genre_directory in ontonotes.glob("*/data/english/annotations/nw"):
        shutil.copytree(genre_directory, genre_directory.with_name("tc"))
    parameters, setup, counting = (cell.source for cell in read_code_cells("01_data")[:3])
    namespace = {}
    exec(
        "\n".join([parameters, f"profile, corpus = 'quick', {str(ontonotes)!r}", setup, counting]), namespace
    )
    assert namespace["counts"]["ontonotes"]["train"]["tokens by type"] == {"GPE": 12, "PERSON": 24}


def change_score(record_path):
    stored = json.loads(record_path.read_text())
    stored["scores"]["test"]["f1"] += 0.1
    record_path.write_text(json.dumps(stored))


@pytest.mark.parametrize(
    ("corrupt_record", "expected_message"),
    [(change_score, "Cell outputs differ"), (Path.unlink, "no record of")],
)
def test_nbval_detects_changed_or_missing_record(corrupt_record, expected_message):
    for name in ("ner_core", "data", "notebooks"):  # a separate checkout
        shutil.copytree(BUNDLED_ROOT / name, name, ignore=shutil.ignore_patterns("out"))
    study = make_study("standard", epochs=None)
    run = study.cell("bert", PRESETS["bert"], study.get_task("bc2gm")).runs[0]
    corrupt_record(Path("data/records", f"{run.run_id}.json"))
    arguments = ["-x", "--nbval", "--nbval-current-env", "notebooks/06_bert_impact.ipynb"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *arguments],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(Path.cwd())},
    )
    assert result.returncode == 1 and expected_message in result.stdout
