import os
from functools import partial
from types import SimpleNamespace

import psutil

from ner_core.study.runs import executors


def call_in_worker(function, *arguments):
    with executors.open_local_executor(1, "cpu", None) as executor:
        return executor.submit(partial(function, *arguments)).result()


def test_worker_is_reused_unless_directory_or_environment_changes(monkeypatch, tmp_path):
    assert call_in_worker(os.getpid) == call_in_worker(os.getpid)
    monkeypatch.setenv("NER_CACHE", "other-cache")
    assert call_in_worker(os.getenv, "NER_CACHE") == "other-cache"
    monkeypatch.chdir(tmp_path.parent)
    assert call_in_worker(os.getcwd) == str(tmp_path.parent)


def test_memory_of_idle_workers_counts_as_available(monkeypatch):
    monkeypatch.setattr(executors.loky, "cpu_count", lambda: 8)
    worker_bytes = psutil.Process(call_in_worker(os.getpid)).memory_info().rss
    monkeypatch.setattr(executors, "MEMORY_PER_RUN", worker_bytes // 3)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=0))
    with executors.open_local_executor(2, "cpu", None) as executor:
        assert executor.job_count == 2
