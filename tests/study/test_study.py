"""`Study` reuses a result only if its inputs are unchanged, and recomputes corrupt cache entries."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pandas as pd
import pytest
from study_support import define_condition, make_study

from ner_core.data.corpus import Corpus
from ner_core.models.presets import PRESETS
from ner_core.study.runs import record
from ner_core.study.runs.execution import get_progress_path, read_progress
from ner_core.study.runs.fitting import get_model_directory
from ner_core.study.tasks.text_task import TextTask
from ner_core.training.transfer import TransferConfig

pytestmark = pytest.mark.usefixtures("in_process_training")
FULL_TRANSFER = TransferConfig(strategy="full")


def make_encoder_config(name):
    return PRESETS["bert"].replace_feature("contextual", encoder=name)


def make_word_config(**changes):
    return PRESETS["word"].replace_feature("words", **changes)


@pytest.mark.parametrize(
    "model", [make_encoder_config("encoder"), make_word_config(static_encoder="encoder")]
)
def test_run_id_depends_on_encoder_directory_contents(model):
    Path("encoder").mkdir()
    run_ids = []
    for weights in ("first", "second", "first"):
        Path("encoder/model.safetensors").write_text(weights)
        run_ids.append(define_condition(make_study("standard"), "system", model).runs[0].run_id)
    assert run_ids[0] == run_ids[2] != run_ids[1]


def test_quick_profile_keeps_hidden_sizes_distinct():
    study = make_study()
    conditions = [
        define_condition(study, str(size), replace(PRESETS["word"], hidden_size=size))
        for size in (50, 200, 400)
    ]
    assert [condition.runs[0].model.hidden_size for condition in conditions] == [13, 32, 64]


@pytest.mark.parametrize(
    ("model", "options", "expected_command"),
    [
        (make_encoder_config("FacebookAI/roberta-base"), {}, "--profile standard"),
        (replace(PRESETS["bert"], num_layers=3), {}, "--profile standard"),
        (PRESETS["bert"], {"training_overrides": {"epochs": 20}}, "--profile quick"),
    ],
)
def test_condition_that_collides_with_another_is_not_run(model, options, expected_command):
    study = make_study()
    first = define_condition(study, "first", PRESETS["bert"])
    second = define_condition(study, "second", model, **options)
    target = define_condition(study, "target", model, source=second, transfer=FULL_TRANSFER)
    assert first.runs and not second.runs and not target.runs
    assert expected_command in second.command
    assert define_condition(study, "same as first", PRESETS["bert"]).runs == first.runs
    study.beats("claim", second, first, paper=None)
    (claim,) = pd.read_csv("out/claims.csv").to_dict("records")
    assert claim["verdict"] == "not run" and pd.isna(claim["effect"])
    assert "the same run as first" in claim["stand_in"]


def test_condition_that_requires_gensim_is_not_run_unless_recorded(monkeypatch):
    study = make_study()
    study.run([define_condition(study, "recorded", make_word_config(vectors="own-word2vec"), fraction=10)])
    monkeypatch.setitem(sys.modules, "gensim", None)
    recorded = define_condition(study, "recorded", make_word_config(vectors="own-word2vec"), fraction=10)
    missing = define_condition(study, "missing", make_word_config(vectors="own-fasttext"))
    study.run([recorded, missing])
    assert recorded.records and not missing.records
    assert "make gensim" in missing.command and "ner study 90_example --profile quick" in missing.command


def test_study_recovers_from_truncation_of_each_cached_file():
    def run_transfer():
        study, model = make_study(), make_word_config(vectors="own-word2vec")
        task = TextTask(Corpus("sample-gene", 40))
        source = study.cell("source", model, task)
        target = study.cell("target", model, task, source=source, transfer=FULL_TRANSFER)
        study.run([target])
        return target, (target.records[0].curve["loss"], study.get_cached_statistic("answer", lambda: 42))

    target, expected = run_transfer()
    (run,) = target.runs
    paths = [path for path in sorted(Path("cache").rglob("*")) if path.is_file() and path.suffix != ".lock"]
    assert {path.parts[1] for path in paths} >= {"records", "models", "vectors"}
    assert get_model_directory(run.source).exists()
    for path in paths:
        os.truncate(path, path.stat().st_size // 2)
        if path.name != f"{run.run_id}.json":
            record.get_cached_path(run.run_id).unlink()  # so that the source and its vectors are needed again
        assert run_transfer()[1] == expected, path
    get_progress_path(run).write_text("")
    assert read_progress(run) == 0


def test_cached_statistic_is_recomputed_if_given_input_differs(monkeypatch):
    get_statistic = make_study().get_cached_statistic
    monkeypatch.setattr(record, "COMMITTED_DIRECTORY", Path("committed"))
    get_statistic("name", lambda: "recorded", {"code": "a", "data": "b"})
    shutil.move("cache/records", record.COMMITTED_DIRECTORY)
    assert get_statistic("name", pytest.fail, {"code": "a", "data": "b"}) == "recorded"
    assert get_statistic("name", pytest.fail, {"code": "a"}) == "recorded"
    assert get_statistic("name", lambda: "new data", {"code": "a", "data": "c"}) == "new data"
    assert get_statistic("name", lambda: "new code", {"code": "c", "data": "b"}) == "new code"
    assert get_statistic("name", pytest.fail, {"code": "c", "data": "b"}) == "new code"
    assert json.loads(next(Path("out/records").iterdir()).read_text())["value"] == "new code"


def test_text_run_needs_no_invoice_or_notebook_library():
    """`benchmarks/gpu.py` runs on machines without them. The worker process inherits the stubs."""
    Path("stubs").mkdir()
    for name in ("faker", "babel", "stdnum", "pypdfium2", "papermill", "nbformat", "IPython"):
        Path("stubs", f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    code = """
        from ner_core.models.presets import PRESETS
        from ner_core.study.parameters import Parameters
        from ner_core.study.runs import record, verify
        from ner_core.study.study import Study

        study = Study("gpu", Parameters(profile="quick", epochs=1, device="cpu"), family="biomedical")
        condition = study.cell("word", PRESETS["word"], study.get_task("sample-gene"))
        study.run([condition])
        record.COMMITTED_DIRECTORY = record.get_cached_path("").parent
        print(verify.compare_with_record(*verify.sample_committed_runs(1, 0), *condition.get_scores()))
    """
    search_path = os.pathsep.join([str(Path("stubs").absolute()), *sys.path])
    result = subprocess.run(
        [sys.executable, "-c", dedent(code)],
        env=os.environ | {"PYTHONPATH": search_path},
        capture_output=True,
        text=True,
    )
    assert result.stdout.endswith("pass\n"), result.stderr
