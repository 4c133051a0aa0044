"""Tagging batches of texts for output, with one forked process per core for a large batch."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import loky
import torch

from ner_core.data.lines import TextRecord
from ner_core.data.prediction import Prediction
from ner_core.processes import exit_with_parent
from ner_core.text.tagger import Tagger

MIN_CHARACTERS_PER_WORKER = 16_000  # for fewer, the transfer costs more than it saves

_worker_tagger: Tagger


def tag_batches[T](
    tagger: Tagger, batches: Iterable[list[TextRecord]], encode: Callable[[Prediction], T]
) -> Iterator[list[T]]:
    """Yield `encode` of each record's prediction, for each of `batches`. `encode` runs in the workers.

    Forked workers share `tagger`'s memory. That is safe only on Linux, and without a GPU or TensorFlow.
    """
    tagger.tag("a")  # loads the kernels and any encoder, so that the workers share those too
    can_fork = (
        sys.platform == "linux" and str(tagger.model.device) == "cpu" and "tensorflow" not in sys.modules
    )
    max_worker_count = min(loky.cpu_count(), torch.get_num_threads()) if can_fork else 1
    context = multiprocessing.get_context("fork" if can_fork else None)
    with ProcessPoolExecutor(max_worker_count, context, _initialize_worker, (tagger, os.getpid())) as pool:
        for records in batches:
            character_count = sum(len(record.text) for record in records)
            worker_count = min(max_worker_count, len(records), character_count // MIN_CHARACTERS_PER_WORKER)
            if worker_count < 2:
                yield _tag_records(encode, records, tagger)
                continue
            shards = (records[index::worker_count] for index in range(worker_count))
            results = list(pool.map(partial(_tag_records, encode), shards))
            yield [results[index % worker_count][index // worker_count] for index in range(len(records))]


def _tag_records[T](
    encode: Callable[[Prediction], T], records: list[TextRecord], tagger: Tagger | None = None
) -> list[T]:
    predictions = (tagger or _worker_tagger).tag([record.text for record in records])
    return [
        encode(Prediction(text, prediction.entities, fields) if fields else prediction)
        for (text, fields), prediction in zip(records, predictions, strict=True)
    ]


def _initialize_worker(tagger: Tagger, parent_pid: int) -> None:
    global _worker_tagger
    _worker_tagger = tagger
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    exit_with_parent(parent_pid)
