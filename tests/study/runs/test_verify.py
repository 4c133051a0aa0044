from dataclasses import replace
from pathlib import Path

import pytest
from study_support import define_condition, make_study
from typer.testing import CliRunner

from ner_core.cli import app
from ner_core.models.presets import PRESETS
from ner_core.study.runs import record, verify
from ner_core.study.runs.record import Record, get_cached_path, get_committed_path
from ner_core.study.runs.scheduler import Scheduler
from ner_core.training.transfer import TransferConfig


def save_with_f1(template, f1, path):
    replace(template, scores={"test": {"f1": f1}}).save(path)


def test_verify_detects_score_that_training_does_not_reproduce(in_process_training, monkeypatch, capsys):
    study = make_study()
    condition = define_condition(study, "word", PRESETS["word"])
    study.run([condition])
    monkeypatch.setattr(record, "COMMITTED_DIRECTORY", Path("committed"))
    for offset, expected in ((0, "pass"), (2, "fail")):
        committed_path = get_committed_path(condition.runs[0].run_id)
        save_with_f1(condition.records[0], condition.get_scores()[0] + offset, committed_path)
        assert verify.verify_runs(1, 0, Scheduler(device="cpu")) == expected
        assert f"1 {expected}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("recorded_scores", "retrained_f1", "expected_outcome", "expected_status"),
    [
        ((80, 81, 80.5), 81.4, "pass", 0),
        ((80,), 79, "pass", 0),
        ((80, 81, 80.5), 78.4, "fail", 1),
        ((80, 81.4, 80.5), 82, "fail", 1),  # inside the seeds' 95% prediction interval
        ((80, 83, 86), 80, "inconclusive", 3),
        ((80, 83, 86), 70, "inconclusive", 3),
        ((80, 86), 83, "inconclusive", 3),
    ],
)
def test_verify_outcome_and_exit_status(
    recorded_scores, retrained_f1, expected_outcome, expected_status, monkeypatch
):
    template = Record.load(get_committed_path(record.list_committed_run_ids()[0]))
    monkeypatch.setattr(record, "COMMITTED_DIRECTORY", Path("committed"))
    study = make_study("standard", seeds=len(recorded_scores))
    source = define_condition(study, "word", PRESETS["word"])
    transfer = TransferConfig(strategy="full")
    runs = define_condition(study, "word", PRESETS["word"], source=source, transfer=transfer).runs
    for run, f1 in zip(runs, recorded_scores, strict=True):
        save_with_f1(template, f1, get_committed_path(run.run_id))
    save_with_f1(template, retrained_f1, get_cached_path(runs[0].run_id))
    monkeypatch.setattr(verify, "sample_committed_runs", lambda run_count, seed: runs[:1])
    monkeypatch.setattr(Scheduler, "train_runs", lambda scheduler, pending: None)
    result = CliRunner().invoke(app, ["study", "--verify", "1"])
    assert (result.stdout.split()[0], result.exit_code) == (expected_outcome, expected_status)


def test_sample_of_committed_runs_is_seeded():
    first_sample = verify.sample_committed_runs(5, 0)
    assert first_sample == verify.sample_committed_runs(5, 0) != verify.sample_committed_runs(5, 1)


def test_verify_labels_dev_scores(capsys):
    runs = verify.sample_committed_runs(100, 0)
    for tuning, expected_label in ((True, "dev F1"), (False, "test F1")):
        verify.compare_with_record(next(run for run in runs if run.tuning == tuning), 50)
        assert expected_label in capsys.readouterr().out
