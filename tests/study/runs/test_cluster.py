"""A real Dask scheduler with two worker processes, on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from study_support import define_condition, make_study

from ner_core.errors import InputError
from ner_core.models.presets import PRESETS
from ner_core.study.runs.execution import execute_run, get_progress_path
from ner_core.study.runs.record import Record, find_record, get_cached_path
from ner_core.training.transfer import TransferConfig

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}


def test_run_resumes_after_worker_is_killed_and_equals_local_run(tmp_path, monkeypatch):
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        monkeypatch.setenv("NER_SCHEDULER", cluster.scheduler_address)
        study = make_study(epochs=12)
        source = define_condition(study, "source", PRESETS["word"])
        target = study.cell(
            "target",
            PRESETS["word"],
            study.get_task("sample-protein"),
            fraction=10,
            source=source,
            transfer=TransferConfig(strategy="tl-a"),
        )
        worker_pids = client.run(os.getpid)
        with ThreadPoolExecutor() as pool:
            study_future = pool.submit(study.run, [source, target])
            while not get_progress_path(source.runs[0]).exists():
                assert not study_future.done(), study_future.result()
                time.sleep(0.005)
            (busy_worker,) = (worker for worker, tasks in client.processing().items() if tasks)
            os.kill(worker_pids[busy_worker], signal.SIGKILL)
            assert not find_record(source.runs[0].run_id)
            study_future.result(300)

        monkeypatch.setenv("NER_CACHE", str(tmp_path / "unshared-cache"))
        with pytest.raises(InputError, match="same NER_CACHE"):
            study.run([source, target])

    for condition in (source, target):
        execute_run(condition.runs[0], device="cpu", thread_count=1)
        expected, actual = Record.load(get_cached_path(condition.runs[0].run_id)), condition.records[0]
        assert (actual.scores, actual.spans) == (expected.scores, expected.spans)
        assert actual.curve["loss"] == expected.curve["loss"]
