"""Retraining committed runs, to check that the code still reproduces their records."""

import random
import time
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Literal, get_args

from ner_core.errors import InputError
from ner_core.features import dictionary, pretrained
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.serialization import from_stored
from ner_core.study.runs.record import Record, get_cached_path, get_committed_path, list_committed_run_ids
from ner_core.study.runs.run import Run
from ner_core.study.runs.scheduler import Scheduler
from ner_core.study.tasks import build_task
from ner_core.training.config import TrainingConfig
from ner_core.training.transfer import TransferConfig

# In F1 points. A different processor or precision acts as a different seed, and few labels add variance.
TOLERANCE, FEW_LABELS_TOLERANCE = 1.5, 4.0

Outcome = Literal["pass", "fail", "inconclusive"]


def verify_runs(run_count: int, seed: int, scheduler: Scheduler) -> Outcome:
    """Retrain `run_count` committed runs, sampled with `seed`, on `scheduler`, and print each outcome.

    Return "fail" if any run fails, "pass" if all pass, and otherwise "inconclusive".
    """
    runs = sample_committed_runs(run_count, seed)
    scheduler = replace(scheduler, retrain_before=time.time())
    scheduler.train_runs(scheduler.find_pending_runs(runs))
    counts = Counter(compare_with_record(run, _read_f1(run, get_cached_path(run.run_id))) for run in runs)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in get_args(Outcome)))
    if counts["fail"]:
        return "fail"
    return "inconclusive" if counts["inconclusive"] else "pass"


def sample_committed_runs(run_count: int, seed: int) -> list[Run]:
    """Return a random sample of at most `run_count` committed runs, determined by `seed`."""
    run_ids = list_committed_run_ids()
    return [load_run(run_id) for run_id in random.Random(seed).sample(run_ids, min(run_count, len(run_ids)))]


def compare_with_record(run: Run, retrained_f1: float) -> Outcome:
    """Print and return the outcome for `retrained_f1`, the new score of the committed `run`."""
    recorded_f1 = _read_f1(run, get_committed_path(run.run_id))
    has_few_labels = run.fraction < 100 or run.task.name == "wnut17"
    tolerance = FEW_LABELS_TOLERANCE if has_few_labels else TOLERANCE
    outcome: Outcome = "pass" if abs(retrained_f1 - recorded_f1) <= tolerance else "fail"
    detail = f"tolerance {tolerance}"
    seed_scores = _read_f1_of_all_seeds(run)
    seed_range = max(seed_scores, default=0) - min(seed_scores, default=0)
    if seed_range > tolerance:
        outcome = "inconclusive"
        detail += f", but its {len(seed_scores)} committed seeds differ by {seed_range:.2f}"
    print(
        f"{outcome:<14}{run.run_id} {run.task.name} {run.fraction:g}%: "
        f"{_get_split(run)} F1 {retrained_f1:.2f}, recorded {recorded_f1:.2f}, {detail}"
    )
    return outcome


def _get_split(run: Run) -> str:
    return "dev" if run.tuning else "test"


def _read_f1(run: Run, record_path: Path) -> float:
    return Record.load(record_path).scores[_get_split(run)]["f1"]


def _read_f1_of_all_seeds(run: Run) -> list[float]:
    """Return the scores of the committed runs that differ from `run` at most in their seed."""
    scores = []
    for seed in count():
        source = replace(run.source, seed=seed) if run.source else None
        path = get_committed_path(replace(run, seed=seed, source=source).run_id)
        if not path.exists():
            break
        scores.append(_read_f1(run, path))
    return scores


def load_run(run_id: str) -> Run:
    """Return the run that the committed record `run_id` describes. This inverts `Run.description`."""
    path = get_committed_path(run_id)
    stored = Record.load(path).description
    run = Run(
        model=_load_model_config(stored["model"]),
        task=build_task(stored["corpus"]),
        training=from_stored(TrainingConfig, stored["schedule"]),
        training_version=stored["recipe"],
        seed=stored["seed"],
        fraction=stored["fraction"],
        source=load_run(stored["source"]) if "source" in stored else None,
        transfer=from_stored(TransferConfig, stored["transfer"]) if "transfer" in stored else None,
        auxiliary_task=build_task(stored["auxiliary"]) if "auxiliary" in stored else None,
        self_training=stored.get("self_training", False),
        tuning=stored.get("tuning", False),
        score_full_dev=stored.get("whole_dev", False),
    )
    if run.run_id != run_id:
        raise InputError("the record is stale: its data or settings differ from this release's", path)
    return run


def _load_model_config(stored: dict[str, Any]) -> BiLSTMConfig:
    """Replace the fingerprints of the bundled vectors and the catalogue's name lists with their names."""
    words, gazetteer = stored.get("words"), stored.get("dictionary")
    if words and words.get("vectors") == pretrained.compute_fingerprint(pretrained.BUNDLED_VECTORS):
        words["vectors"] = pretrained.BUNDLED_VECTORS
    if gazetteer and gazetteer["lists"] == dictionary.compute_fingerprint("names"):
        gazetteer["lists"] = "names"
    return from_stored(BiLSTMConfig, stored)
