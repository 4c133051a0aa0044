import os
from pathlib import Path

import pytest

from ner_core.study.runs.execution import execute_run
from ner_core.study.runs.scheduler import Scheduler


@pytest.fixture(scope="session")
def data_directory():
    """The directory `NER_DATA` or None, read before `isolated_environment` unsets it."""
    return Path(os.environ["NER_DATA"]).absolute() if os.environ.get("NER_DATA") else None


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    """Use an empty cache and working directory, and only the bundled data."""
    monkeypatch.delenv("NER_DATA", raising=False)
    monkeypatch.setenv("NER_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def in_process_training(monkeypatch):
    """Execute runs in this process, which saves the start of a worker."""

    def train_runs(scheduler, pending):
        for run in sorted(pending, key=lambda run: run.source is not None):
            execute_run(
                run,
                device="cpu",
                thread_count=1,
                retrain_before=scheduler.retrain_before,
                needs_weights=pending[run],
            )

    monkeypatch.setattr(Scheduler, "train_runs", train_runs)
