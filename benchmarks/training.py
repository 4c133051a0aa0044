"""Training on real corpora at the papers' sizes: beside plain torch and Flair, and for every model family."""

import json
import multiprocessing
import re
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import loky
import numpy as np
import torch
from plain import PlainTrainer
from timing import run_command

from ner_core.data.corpus import Corpus
from ner_core.data.types import Sentence
from ner_core.inference.predictor import Predictor
from ner_core.metrics import score_spans
from ner_core.models.base import Model, build_model
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.models.presets import DC_ELMO, DC_GAZETTEER, PRESETS
from ner_core.processes import retain_freed_memory
from ner_core.study import profiles
from ner_core.study.tasks.text_task import TextTask
from ner_core.training.config import TrainingConfig
from ner_core.training.state import EpochMetrics
from ner_core.training.trainer import Trainer

NEWS_SYSTEMS = {name: PRESETS[name] for name in ("early-cnn", "early-lstm", "delayed-cnn", "delayed-lstm")}
NEWS_SYSTEMS["delayed-cnn-dict"] = PRESETS["delayed-cnn"].add_feature(DC_GAZETTEER)
NEWS_SYSTEMS["delayed-cnn-dict-contextual"] = NEWS_SYSTEMS["delayed-cnn-dict"].add_feature(DC_ELMO)
FAMILIES = {
    **dict.fromkeys(NEWS_SYSTEMS, "news"),
    **dict.fromkeys(["word", "word-char", "word-char-attention", "word-char-bert", "default"], "biomedical"),
    **dict.fromkeys(["filter", "character"], "invoices"),
}
COMPARED_SYSTEMS = ("delayed-cnn", "delayed-lstm", "word-char")
BATCH_SIZE, TIMED_TOKENS, BASELINE_SECONDS = 64, 70_000, 4
SHARED_TRAINING = TrainingConfig(
    epochs=2, batch_size=BATCH_SIZE, learning_rate=0.002
)  # ours and the baseline's


class Workload(NamedTuple):
    config: BiLSTMConfig
    train: list[Sentence]
    dev: list[Sentence]


def count_tokens(sentences: list[Sentence]) -> int:
    return sum(len(sentence.tokens) for sentence in sentences)


def load_workload(system: str, token_count: int = TIMED_TOKENS) -> Workload:
    """Return `system` under the standard profile, with about `token_count` training tokens."""
    family, config = FAMILIES[system], NEWS_SYSTEMS.get(system) or PRESETS[system]
    if family == "invoices":
        from ner_core.study.tasks.invoice_task import InvoiceTask

        task = InvoiceTask(("due_date",), 400)
        train, dev = task.load_examples("train", sequence_classification=config.sequence_classification), []
    else:
        task = TextTask(Corpus("conll2003" if family == "news" else "bc2gm"))
        train, dev = task.load_examples("train"), task.load_examples("dev")
    stride = max(round(count_tokens(train) / token_count), 1)
    return Workload(profiles.resolve_model("standard", family, config, task).config, train[::stride], dev)


def train_ours(
    workload: Workload, config: TrainingConfig, device: torch.device, seed: int = 0
) -> tuple[Model, list[EpochMetrics]]:
    model = build_model(workload.config, workload.train, seed=seed, device=device)
    return model, Trainer(model, config, seed=seed).fit(workload.train)


def get_timed_training(system: str) -> TrainingConfig:
    """Return the standard profile's training, with its weight average, for two epochs."""
    return replace(
        profiles.FAMILY_TRAINING[FAMILIES[system]].standard, epochs=2, min_steps=0, batch_size=BATCH_SIZE
    )


def prepare_process(thread_count: int) -> None:
    """Apply the settings of our own processes, also for the baseline."""
    torch.set_num_threads(thread_count)
    torch.set_flush_denormal(True)
    retain_freed_memory()


def _measure_throughput(system: str, is_plain: bool, thread_count: int, device: torch.device) -> float:
    """Return tokens per second. Ours is timed over the second epoch."""
    prepare_process(thread_count)
    workload = load_workload(system)
    if is_plain:
        return PlainTrainer(workload.config, SHARED_TRAINING, workload.train, [], device).measure_throughput(
            BASELINE_SECONDS
        )
    return (
        count_tokens(workload.train) / train_ours(workload, get_timed_training(system), device)[1][-1].seconds
    )


def _measure_flair(python: str, device: torch.device) -> float:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "sentences.json")
        path.write_text(
            json.dumps([(sentence.tokens, sentence.spans) for sentence in load_workload("word-char").train])
        )
        script = Path(__file__).with_name("with_flair.py")
        return float(run_command(python, script, path, device, 2 * BASELINE_SECONDS).output.split()[-1])


def summarize_rounds(system: str, rates: dict[str, list[int]]) -> Iterator[dict]:
    """Yield a row for each way in `rates`, with its median rate and median ratio to each baseline."""
    for way, rounds in rates.items():
        ratios = {
            f"times {baseline}": round(np.median(np.divide(rounds, rates[baseline])), 1)
            for baseline in ("plain", "Flair")
            if baseline in rates
        }
        yield {
            "system": system,
            "way": way,
            "tokens a second": round(np.median(rounds)),
            **ratios,
            "rounds": rounds,
        }


def compare_throughput(options: Namespace) -> Iterator[dict]:
    """A round times each way in turn, in processes of its own. A set of runs has one run per core."""
    core_count = loky.cpu_count()
    process_counts = {"plain": 1, "one run": 1, "a set of runs": core_count}
    pools = {
        way: [loky.ProcessPoolExecutor(1) for _ in range(count)] for way, count in process_counts.items()
    }
    for system in COMPARED_SYSTEMS:
        rates: dict[str, list[int]] = {}
        for _ in range(options.rounds):
            for way, processes in pools.items():
                arguments = system, way == "plain", core_count // len(processes), options.device
                futures = [process.submit(_measure_throughput, *arguments) for process in processes]
                rates.setdefault(way, []).append(round(sum(future.result() for future in futures)))
            if system == "word-char" and options.flair:
                rates.setdefault("Flair", []).append(round(_measure_flair(options.flair, options.device)))
        yield from summarize_rounds(system, rates)


def measure_dev_f1(workload: Workload, is_plain: bool, device: torch.device, seed: int = 0) -> float:
    """Return the dev F1 after `SHARED_TRAINING`, of the baseline or of ours."""
    prepare_process(1)
    if is_plain:
        predicted = PlainTrainer(
            workload.config, SHARED_TRAINING, workload.train, workload.dev, device, seed
        ).fit_and_predict()
    else:
        predicted = Predictor(train_ours(workload, SHARED_TRAINING, device, seed)[0]).predict_spans(
            workload.dev
        )
    return round(100 * score_spans([sentence.spans for sentence in workload.dev], predicted).f1, 1)


def compare_f1(options: Namespace) -> Iterator[dict]:
    """Both sides get the same sentences, batch size, learning rate, epochs and transition constraints."""
    with loky.ProcessPoolExecutor(min(loky.cpu_count(), 4)) as pool:
        futures = {
            system: {
                column: [
                    pool.submit(
                        measure_dev_f1, load_workload(system, 210_000), is_plain, options.device, seed
                    )
                    for seed in range(options.rounds)
                ]
                for column, is_plain in (("plain, dev F1", True), ("ours, dev F1", False))
            }
            for system in ("word-char", "delayed-cnn")
        }
        for system, columns in futures.items():
            yield {"system": system} | {
                column: [future.result() for future in seeds] for column, seeds in columns.items()
            }


def _measure_family(system: str, device: torch.device) -> dict:
    prepare_process(1)
    workload = load_workload(system, 30_000)
    model, history = train_ours(workload, SHARED_TRAINING, device)
    sentences = workload.train[::8] if workload.config.get_feature("contextual") else workload.train
    Predictor(model).decode(sentences[:50])  # loads any encoder
    start_time = time.perf_counter()
    Predictor(model).decode(sentences)
    tagging_seconds = time.perf_counter() - start_time
    peak_kilobytes = int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])
    return {
        "system": system,
        "training": round(count_tokens(workload.train) / history[-1].seconds),
        "tagging": round(count_tokens(sentences) / tagging_seconds),
        "peak MB": round(peak_kilobytes / 1000),
    }


def measure_families(options: Namespace) -> Iterator[dict]:
    """Tokens per second on one core, each system in a new process. An invoice's tokens are characters."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(loky.cpu_count(), 4), context, max_tasks_per_child=1) as pool:
        yield from pool.map(_measure_family, FAMILIES, [options.device] * len(FAMILIES))
