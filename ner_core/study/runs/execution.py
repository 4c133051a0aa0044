"""Executing one run in the current thread: training, scoring, and saving its record."""

import shutil
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import torch
from filelock import FileLock

from ner_core import serialization
from ner_core.devices import find_device
from ner_core.errors import InputError
from ner_core.files import write_text
from ner_core.metrics import score_spans, score_tags
from ner_core.paths import get_cache_directory
from ner_core.study.runs.environment import describe_environment
from ner_core.study.runs.fitting import (
    TrainedRun,
    get_checkpoint_paths,
    get_model_directory,
    load_run_examples,
    train_run,
)
from ner_core.study.runs.record import Record, encode_predictions, find_record, get_cached_path
from ner_core.study.runs.run import Run
from ner_core.study.tasks.protocol import Predictions, predict_examples
from ner_core.training.state import Callback, EpochMetrics, TrainingState
from ner_core.training.streams import use_run_stream


def execute_run(
    run: Run,
    *,
    device: str,
    thread_count: int,
    retrain_before: float | None = None,
    needs_weights: bool = False,
    callbacks: Sequence[Callback] = (),
) -> None:
    """Train or resume `run` on `device` with `thread_count` threads and `callbacks`, and cache its record.

    Do nothing if `is_complete` holds for `retrain_before` and `needs_weights` once the run's lock is held,
    since another process may have trained it.
    """
    torch.set_num_threads(thread_count)
    torch_device = find_device(device)
    with FileLock(get_cache_directory("running") / f"{run.run_id}.lock"), use_run_stream(torch_device):
        if is_complete(run, retrain_before, needs_weights=needs_weights):
            return
        trained = train_run(run, torch_device, [_ProgressWriter(run), *callbacks])
        record = _build_record(run, trained, torch_device)
        if not run.tuning and not run.source and run.fraction == 100:  # it may be the source of a transfer
            shutil.rmtree(get_model_directory(run), ignore_errors=True)
            serialization.save_model(get_model_directory(run), trained.model, {}, portable=False)
        record.save(get_cached_path(run.run_id))
        for path in (*get_checkpoint_paths(run), get_progress_path(run)):
            path.unlink(missing_ok=True)


def is_complete(run: Run, retrain_before: float | None, *, needs_weights: bool) -> bool:
    """Return whether `run` has a record not older than `retrain_before`, and a model if `needs_weights`."""
    if find_record(run.run_id, retrain_before) is None:
        return False
    return not needs_weights or _has_loadable_model(run)


def _has_loadable_model(run: Run) -> bool:
    """A cached model is retrained if any of its files, or of its cached vectors, is missing or corrupt."""
    try:
        serialization.load_model(get_model_directory(run), torch.device("cpu"))
    except InputError:
        return False
    return True


def get_progress_path(run: Run) -> Path:
    """Return the file through which `run` reports its progress to the scheduler."""
    return get_cache_directory("running") / f"{run.run_id}.progress"


def read_progress(run: Run) -> float:
    """Return the fraction of the epochs of `run` that are complete, from 0 to 1."""
    try:
        return float(get_progress_path(run).read_text())
    except FileNotFoundError, ValueError:
        return 0.0


class _ProgressWriter(Callback):
    def __init__(self, run: Run) -> None:
        self.path = get_progress_path(run)

    def on_epoch_end(self, state: TrainingState) -> None:
        write_text(self.path, str(len(state.history) / state.epoch_count))


def _build_record(run: Run, trained: TrainedRun, device: torch.device) -> Record:
    dev = load_run_examples(run, "dev", 100 if run.score_full_dev else run.fraction)
    dev_predictions = predict_examples(trained.model, dev)
    test_splits = () if run.tuning else run.task.test_splits
    test_predictions = {split: run.task.predict_split(trained.model, split) for split in test_splits}
    return Record(
        description=run.description,
        curve={
            metric.name: [round(getattr(epoch, metric.name), 5) for epoch in trained.history]
            for metric in fields(EpochMetrics)
        },
        scores={
            split: _compute_scores(predictions)
            for split, predictions in {"dev": dev_predictions, **test_predictions}.items()
        },
        tokens=trained.token_count,
        machine=describe_environment(device),
        spans=encode_predictions(test_predictions),
    )


def _compute_scores(predictions: Predictions) -> dict[str, float]:
    span_scores = score_spans(predictions.gold, predictions.predicted)
    tag_scores = score_tags(predictions.lengths, predictions.gold, predictions.predicted)
    scores = {
        "precision": span_scores.precision,
        "recall": span_scores.recall,
        "f1": span_scores.f1,
        "tag_micro_f1": tag_scores.micro_f1,
        "tag_macro_f1": tag_scores.macro_f1,
    }
    return {metric: round(100 * score, 4) for metric, score in scores.items()}
