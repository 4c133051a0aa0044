"""Models and records of every released format load, and give the output that was recorded with them."""

import json
from pathlib import Path

import pytest

import ner_core
from ner_core.study.runs.record import list_committed_run_ids
from ner_core.study.runs.verify import load_run

FIXTURES = Path(__file__).parent / "fixtures"
TAGGERS = ["model-1", "model-1-contextual-cnn", "model-1-gate-softmax", "model-1-subwords"]


def read_expected(name):
    return [json.loads(line) for line in (FIXTURES / f"{name}.jsonl").read_text().splitlines()]


def approximate_confidence(prediction):
    return prediction | {"confidence": pytest.approx(prediction["confidence"], abs=2e-3)}


def assert_recorded_entities(tagger, name):
    for expected in read_expected(name):
        actual = json.loads(tagger.tag(expected["text"]).to_json())
        assert actual["entities"] == list(map(approximate_confidence, expected["entities"]))


@pytest.mark.parametrize("name", TAGGERS)
def test_stored_tagger_gives_recorded_entities(name, fp32):
    assert_recorded_entities(ner_core.load(FIXTURES / name), name)


@pytest.mark.parametrize("name", TAGGERS)
def test_stored_tagger_gives_recorded_entities_after_saving_again(name, tmp_path, fp32):
    ner_core.load(FIXTURES / name).save(tmp_path / "model")
    assert_recorded_entities(ner_core.load(tmp_path / "model"), name)


def test_bundled_tagger_gives_recorded_entities(fp32):
    assert_recorded_entities(ner_core.load("gene"), "bundled-gene")


def test_stored_extractor_gives_recorded_fields(fp32):
    (expected,) = read_expected("model-1-extractor")
    actual = json.loads(ner_core.load(FIXTURES / "model-1-extractor").extract("sample").to_json())
    for name, field in expected["fields"].items():
        assert actual["fields"][name] == (field and approximate_confidence(field))


def test_every_committed_record_keeps_its_name():
    run_ids = list_committed_run_ids()
    assert len(run_ids) >= 611
    assert [load_run(run_id).run_id for run_id in run_ids] == run_ids
