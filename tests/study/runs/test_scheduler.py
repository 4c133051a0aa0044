import shutil
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass
from unittest import mock

import pytest
from study_support import define_condition, make_study

from ner_core.data.types import Sentence
from ner_core.models.presets import PRESETS
from ner_core.study.runs import executors, fitting, scheduler
from ner_core.study.runs.execution import execute_run
from ner_core.study.runs.record import Record, get_cached_path
from ner_core.study.runs.run import Run
from ner_core.study.runs.scheduler import Scheduler
from ner_core.training.config import TrainingConfig
from ner_core.training.transfer import TransferConfig

TIMEOUT = 30


@dataclass(frozen=True)
class StubTask:
    name: str
    token_count: int = 1

    def describe(self):
        return {"name": self.name}

    def load_examples(self, split):
        return [Sentence(("word",) * self.token_count)]


def make_stub_run(name, token_count=1, seed=0, source=None):
    return Run(
        model=PRESETS["character"],
        task=StubTask(name, token_count),
        training=TrainingConfig(epochs=1, batch_size=1, learning_rate=0.1),
        training_version=0,
        seed=seed,
        source=source,
    )


@pytest.fixture
def train_in_threads(monkeypatch):
    """Return a function that schedules runs on the GPU's thread executor, with a stub for `execute_run`."""
    monkeypatch.setattr(executors, "get_backend", lambda device: "triton")

    def train_runs(runs, execute_stub, max_jobs):
        monkeypatch.setattr(scheduler, "execute_run", execute_stub)
        run_scheduler = Scheduler(device="cpu", max_jobs=max_jobs)
        run_scheduler.train_runs(run_scheduler.find_pending_runs(runs))

    return train_runs


def test_runs_start_by_seed_then_sources_then_longest(train_in_threads):
    started_names = []
    runs = [
        make_stub_run("second seed", 99, seed=1),
        make_stub_run("short", 2),
        make_stub_run("target", 5, source=make_stub_run("source", 1)),
        make_stub_run("long", 9),
    ]
    train_in_threads(runs, lambda run, **options: started_names.append(run.task.name), max_jobs=1)
    assert started_names == ["source", "long", "target", "short", "second seed"]


def test_thread_executor_overlaps_runs_and_starts_target_after_source(train_in_threads):
    barrier, events, threads = threading.Barrier(2, timeout=TIMEOUT), [], {}

    def execute_stub(run, **options):
        events.append(f"start {run.task.name}")
        threads[run.task.name] = threading.current_thread()
        if not run.source:
            barrier.wait()  # raises unless both runs execute at once
            time.sleep(0.05)  # a target that was wrongly submitted would start now
        events.append(f"end {run.task.name}")

    runs = [make_stub_run("target", source=make_stub_run("source")), make_stub_run("independent")]
    train_in_threads(runs, execute_stub, max_jobs=3)
    assert events.index("end source") < events.index("start target")
    assert len({threads["source"], threads["independent"], threading.current_thread()}) == 3


@pytest.mark.parametrize("error_type", [RuntimeError, KeyboardInterrupt])
def test_error_cancels_running_threads_and_queued_runs(error_type, train_in_threads):
    barrier, events = threading.Barrier(2, timeout=TIMEOUT), []

    def execute_stub(run, *, callbacks, **options):
        events.append(f"start {run.task.name}")
        barrier.wait()
        if run.task.name == "failing":
            raise error_type
        deadline = time.monotonic() + TIMEOUT
        with pytest.raises(CancelledError):
            while time.monotonic() < deadline:
                time.sleep(0.01)
                for callback in callbacks:
                    callback.on_epoch_end(None)
        events.append(f"cancel {run.task.name}")

    runs = [make_stub_run("failing"), make_stub_run("running"), make_stub_run("queued", seed=1)]
    with pytest.raises(error_type):
        train_in_threads(runs, execute_stub, max_jobs=2)
    assert sorted(events) == ["cancel running", "start failing", "start running"]


def test_run_is_trained_once_and_source_again_if_its_model_is_missing():
    study = make_study()
    source = define_condition(study, "source", PRESETS["word"])
    (source_run,) = source.runs
    (target_run,) = study.cell(
        "target",
        PRESETS["word"],
        study.get_task("sample-protein"),
        source=source,
        transfer=TransferConfig(strategy="tl-a"),
    ).runs
    with mock.patch.object(fitting, "build_model", wraps=fitting.build_model) as build_model:
        for _ in range(2):  # as when two studies that share a cache both find it pending
            execute_run(source_run, device="cpu", thread_count=1, needs_weights=True)
    assert build_model.call_count == 1
    assert Scheduler().find_pending_runs([source_run, target_run]) == {target_run: False}
    assert Scheduler(retrain_before=time.time() + 1).find_pending_runs([source_run]) == {source_run: False}
    shutil.rmtree(fitting.get_model_directory(source_run))
    assert Scheduler().find_pending_runs([source_run]) == {}
    assert Scheduler().find_pending_runs([target_run]) == {target_run: False, source_run: True}


def test_record_contains_no_corpus_text():
    (run,) = define_condition(make_study(), "word", PRESETS["word"]).runs
    execute_run(run, device="cpu", thread_count=1)
    path = get_cached_path(run.run_id)
    content = path.read_text() + str(Record.load(path).get_predictions())
    entities = [entity for sentence in run.task.corpus.split("test") for entity in sentence.entities]
    assert not any(entity.text in content for entity in entities if len(entity.text) > 7)
