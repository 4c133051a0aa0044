"""The machine's peak rate of matrix products, and the CRF beside pytorch-crf."""

from argparse import Namespace
from collections.abc import Callable, Iterator

import numpy as np
import torch
import torchcrf
from timing import time_function
from torch.nn.utils.rnn import pad_sequence

from ner_core.data.corpus import Corpus
from ner_core.data.tag_scheme import build_tag_set
from ner_core.features.batch import HostBatch
from ner_core.models.base import collect_labels
from ner_core.models.heads import CRFHead
from ner_core.ops.crf import build_lattice
from ner_core.ops.ragged import Ragged
from ner_core.training.sampler import make_training_batches

MATRIX_SIZE, BATCH_SIZE, BATCH_COUNT = 2048, 64, 20


def measure_peak_rate(options: Namespace) -> Iterator[dict]:
    """GFLOP per second of a large square matrix product."""
    for name, dtype in (("fp32", torch.float32), ("bf16", torch.bfloat16)):
        x = torch.randn(MATRIX_SIZE, MATRIX_SIZE).to(options.device, dtype)
        seconds = min(time_function(lambda x=x: x @ x, options.device) for _ in range(options.rounds))
        yield {"precision": name, "GFLOP a second": round(2 * MATRIX_SIZE**3 / seconds / 1e9)}


def compare_crf(options: Namespace) -> Iterator[dict]:
    """Loss, gradient and decoding of real tags under random emissions. Both sides get the same batches."""
    for name in ("conll2003", "bc2gm"):
        sentences, generator = Corpus(name).split("train"), np.random.default_rng(0)
        tags = build_tag_set(collect_labels(sentences), "BIO")
        paths = [np.array([tags.index(tag) for tag in sentence.tags]) for sentence in sentences]
        lengths = np.array(list(map(len, paths)))
        samplings = {
            "shuffled": generator.choice(len(paths), (BATCH_COUNT, BATCH_SIZE)),
            "of similar lengths": make_training_batches(lengths, BATCH_SIZE, generator)[:BATCH_COUNT],
        }
        for sampling, batches in samplings.items():
            functions = _build_functions(
                tags, [[paths[index] for index in batch] for batch in batches], options.device
            )
            rounds = np.array(
                [
                    [time_function(function, options.device) for function in functions]
                    for _ in range(options.rounds)
                ]
            )
            reference_ms, our_ms = (1000 * np.median(rounds, 0) / BATCH_COUNT).round(2).tolist()
            yield {
                "corpus": name,
                "batches": sampling,
                "pytorch-crf, ms": reference_ms,
                "ours, ms": our_ms,
                "times": round(np.median(rounds[:, 0] / rounds[:, 1]), 1),
            }


def _build_functions(
    tags: list[str], batches: list[list[np.ndarray]], device: torch.device
) -> list[Callable[[], None]]:
    reference, head = torchcrf.CRF(len(tags)).to(device), CRFHead(1, tags).to(device)
    padded_batches, ragged_batches = [], []
    for paths in batches:
        lengths = list(map(len, paths))
        batch = HostBatch({"tags": np.concatenate(paths)}, {"sentences": Ragged(np.array(lengths))}).to(
            device
        )
        emissions, gold = torch.randn(sum(lengths), len(tags), device=device), batch["tags"]
        padded_emissions, padded_gold, mask = (
            pad_sequence(x.split(lengths)) for x in (emissions, gold, gold >= 0)
        )
        padded_batches.append((padded_emissions.requires_grad_(), padded_gold, mask))
        ragged_batches.append((emissions.requires_grad_(), gold, batch.sentences))

    def run_reference() -> None:
        for emissions, gold, mask in padded_batches:
            (-reference(emissions, gold, mask)).backward()
            with torch.no_grad():
                reference.decode(emissions, mask)

    def run_ours() -> None:
        for emissions, gold, layout in ragged_batches:
            head.compute_loss(emissions, gold, layout).backward()
            with torch.no_grad():
                build_lattice(emissions, head.get_transitions(), layout).get_host_path()

    return [run_reference, run_ours]
