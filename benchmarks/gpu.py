"""Check the Triton backend on a GPU, time it beside plain torch, and write data/benchmarks/training-gpu.json.

python benchmarks/gpu.py [--device cuda:N] [--news-vectors spacy-lg]

It needs only the source and the corpora. The exit status is 1 if a test fails or F1 differs from the records.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from unittest import mock

import numpy as np
import torch
from plain import PlainTrainer
from results import print_rows, save_rows
from training import (
    FAMILIES,
    SHARED_TRAINING,
    Workload,
    count_tokens,
    get_timed_training,
    load_workload,
    measure_dev_f1,
    prepare_process,
    summarize_rounds,
    train_ours,
)

from ner_core.devices import find_device
from ner_core.models.base import build_model
from ner_core.models.presets import PRESETS
from ner_core.paths import BUNDLED_ROOT
from ner_core.study.parameters import Parameters
from ner_core.study.runs import verify
from ner_core.study.runs.executors import STREAMS_PER_GPU
from ner_core.study.runs.record import Record, get_committed_path
from ner_core.study.study import Study
from ner_core.training.state import Callback, TrainingState
from ner_core.training.streams import use_run_stream
from ner_core.training.trainer import Trainer

CORPORA = {"delayed-cnn": "conll2003", "word-char": "bc2gm"}
ROUND_COUNT, BASELINE_SECONDS, SET_SECONDS = 3, 2, 3
WARM_UP_EPOCHS = 2  # in which the kernels compile and the graphs are captured


class EpochClock(Callback):
    """Records when each epoch ends. It ends the run by `TimeoutError` once `stop` is set."""

    def __init__(self, stop: Event) -> None:
        self.stop, self.times = stop, list[float]()

    def on_epoch_end(self, state: TrainingState) -> None:
        self.times.append(time.perf_counter())
        if self.stop.is_set():
            raise TimeoutError


def measure_set_of_runs(system: str, workload: Workload, device: torch.device) -> list[int]:
    """Return the total tokens per second of runs that share the GPU, in consecutive windows of wall time."""
    stop = Event()
    clocks = [EpochClock(stop) for _ in range(STREAMS_PER_GPU)]

    def train(seed: int) -> None:
        with use_run_stream(device):
            model = build_model(workload.config, workload.train, seed=seed, device=device)
            config = replace(get_timed_training(system), epochs=10_000, patience=None)
            Trainer(model, config, [clocks[seed]], seed=seed).fit(workload.train)

    with ThreadPoolExecutor(len(clocks)) as pool:
        futures = [pool.submit(train, seed) for seed in range(len(clocks))]
        while min(len(clock.times) for clock in clocks) < WARM_UP_EPOCHS and not any(
            future.done() for future in futures
        ):
            time.sleep(0.05)
        edges = time.perf_counter() + SET_SECONDS * np.arange(ROUND_COUNT + 1)
        time.sleep(SET_SECONDS * ROUND_COUNT)
        stop.set()
    for future in futures:
        if not isinstance(future.exception(), TimeoutError):
            future.result()
    epoch_counts = sum(np.diff(np.interp(edges, clock.times, range(len(clock.times)))) for clock in clocks)
    return np.round(epoch_counts * count_tokens(workload.train) / SET_SECONDS).astype(int).tolist()


def compare_throughput(system: str, workload: Workload, device: torch.device) -> Iterator[dict]:
    """A round of one run is an epoch of the whole corpus, after the warm-up."""

    def measure_one_run(warm_up_epochs: int, workload: Workload) -> list[int]:
        config = replace(get_timed_training(system), epochs=warm_up_epochs + ROUND_COUNT)
        history = train_ours(workload, config, device)[1][warm_up_epochs:]
        return [round(count_tokens(workload.train) / epoch.seconds) for epoch in history]

    baseline = PlainTrainer(workload.config, SHARED_TRAINING, workload.train, [], device)
    rates = {"plain": [round(baseline.measure_throughput(BASELINE_SECONDS)) for _ in range(ROUND_COUNT)]}
    with mock.patch.dict(os.environ, NER_GPU_BACKEND="torch"):
        rates["one run, portable backend"] = measure_one_run(1, workload._replace(train=workload.train[::4]))
    rates["one run"] = measure_one_run(WARM_UP_EPOCHS, workload)
    rates["a set of runs"] = measure_set_of_runs(system, workload, device)
    return summarize_rounds(system, rates)


def compare_with_records(systems: list[str], device: str) -> Iterator[dict]:
    """Retrain the committed seeds of `systems` in a study, and compare the mean test F1."""
    for system in systems:
        with tempfile.TemporaryDirectory() as directory:
            parameters = Parameters(out=directory, device=device, retrain=True)
            study = Study("gpu", parameters, family=FAMILIES[system])
            condition = study.cell(system, PRESETS[system], study.get_task(CORPORA[system]))
            start_time = time.perf_counter()
            study.run([condition])
        recorded = [
            Record.load(get_committed_path(run.run_id)).scores["test"]["f1"] for run in condition.runs
        ]
        yield {
            "system": system,
            "recorded test F1": np.round(recorded, 2).tolist(),
            "test F1": condition.get_scores().round(2).tolist(),
            "agrees": bool(abs(condition.get_scores().mean() - np.mean(recorded)) <= verify.TOLERANCE),
            "seconds": round(time.perf_counter() - start_time, 1),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument(
        "--news-vectors",
        default="biomed",
        help="of delayed-cnn; with spacy-lg it is compared with its records too",
    )
    options = parser.parse_args()
    device = find_device(options.device)
    tests = [
        "tests/ops",
        "tests/training/test_gpu.py",
        "-k",
        "triton or gpu",
        "--ignore",
        "tests/ops/test_triton_compilation.py",
    ]
    if subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], cwd=BUNDLED_ROOT).returncode:
        raise SystemExit(1)

    os.environ["NER_GPU_BACKEND"] = "triton"
    prepare_process(1)
    rows, equal_f1 = [], []
    for system in CORPORA:
        workload = load_workload(system, sys.maxsize)
        if FAMILIES[system] == "news":
            workload = workload._replace(
                config=workload.config.replace_feature("words", vectors=options.news_vectors)
            )
        rows += compare_throughput(system, workload, device)
        plain_f1, our_f1 = (measure_dev_f1(workload, is_plain, device) for is_plain in (True, False))
        vectors = workload.config.get_feature("words").vectors
        equal_f1.append(
            {"system": system, "vectors": vectors, "plain, dev F1": plain_f1, "ours, dev F1": our_f1}
        )
    print_rows("training", rows)
    print_rows("equal-f1", equal_f1)
    recorded_systems = list(CORPORA) if options.news_vectors == "spacy-lg" else ["word-char"]
    retrained = list(compare_with_records(recorded_systems, options.device))
    print_rows("records", retrained)
    save_rows("training-gpu", device, rows, equal_f1=equal_f1, records=retrained)
    if not all(row["agrees"] for row in retrained):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
