"""The one decoder of model output: for text, for invoices and for dev scoring."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ner_core.data.types import Sentence, Span
from ner_core.features.batch import EncodedDataset, HostBatch
from ner_core.features.featurizer import Featurizer
from ner_core.inference import decoding

TOKENS_PER_CPU_BATCH = 12_288  # more share more distinct words, but their activations need new pages
TOKENS_PER_GPU_BATCH = 65_536


class Lattice(Protocol):
    """One batch's scores. `ops.crf_cpu.HostLattice` documents the methods."""

    @property
    def path(self) -> Any: ...
    def get_host_path(self) -> np.ndarray: ...
    def compute_span_probabilities(self, is_continuation: np.ndarray, temperature: float) -> np.ndarray: ...
    def find_spans_above_threshold(
        self, threshold: float, temperature: float
    ) -> list[tuple[int, int, int, int, float]]: ...


class InferenceModel(Protocol):
    """What the predictor needs of a model. `models.base.Model` documents the methods."""

    featurizer: Featurizer

    @property
    def device(self) -> Any: ...
    def encode(self, sentences: Sequence[Sentence], *, use_cache: bool = True) -> EncodedDataset: ...
    def compute_lattice(self, host_batch: HostBatch) -> Lattice: ...


class ScoredSpan(NamedTuple):
    sentence_index: int
    span: Span
    probability: float


def split_by_token_count(
    lengths: np.ndarray, sentence_indices: np.ndarray, token_count: int
) -> list[np.ndarray]:
    """Split `sentence_indices`, in order, into parts whose `lengths` sum to about `token_count`."""
    part_ids = np.cumsum(lengths[sentence_indices]) // token_count
    return np.split(sentence_indices, np.flatnonzero(np.diff(part_ids)) + 1)


def make_inference_batches(lengths: np.ndarray, device: object) -> list[np.ndarray]:
    """Return the indices of all non-zero `lengths`, in batches of similar lengths that suit `device`."""
    order = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    token_count = TOKENS_PER_CPU_BATCH if str(device) == "cpu" else TOKENS_PER_GPU_BATCH
    return split_by_token_count(lengths, order, token_count) if len(order) else []


class DecodedDataset:
    """The best spans of `dataset` under `model`, and the lattices from which their probabilities follow."""

    def __init__(self, model: InferenceModel, dataset: EncodedDataset) -> None:
        self._tags, sentences = model.featurizer.tags, dataset.sentences
        self._lattices = [
            (sentences.get_rows(indices), lattice) for indices, lattice in iterate_lattices(model, dataset)
        ]
        self._token_count = sentences.token_count
        path = np.zeros(self._token_count, np.int64)
        for rows, lattice in self._lattices:
            path[rows] = lattice.get_host_path()
        self._span_array = decoding.extract_spans(path, self._tags)
        self.spans = decoding.group_by_sentence(self._span_array, sentences, model.featurizer.labels)

    def compute_probabilities(self, temperature: float) -> np.ndarray:
        """Return the probability of each span, in order, with all scores divided by `temperature`."""
        by_row, is_continuation = np.zeros(self._token_count), decoding.mark_continuations(self._tags)
        for rows, lattice in self._lattices:
            by_row[rows] = lattice.compute_span_probabilities(is_continuation, temperature)
        return by_row[self._span_array[:, 0]].clip(0, 1)


def iterate_lattices(model: InferenceModel, dataset: EncodedDataset) -> Iterator[tuple[np.ndarray, Lattice]]:
    """Yield the sentence indices and the lattice of each batch of `dataset` under `model`."""
    for indices in make_inference_batches(dataset.sentences.lengths, model.device):
        yield indices, model.compute_lattice(dataset.collate(indices))


@dataclass(frozen=True)
class Predictor:
    """Decodes `model`'s output. `temperature` scales the probabilities, and changes no best span."""

    model: InferenceModel
    temperature: float = 1.0

    def decode(self, sentences: Sequence[Sentence], *, use_cache: bool = False) -> DecodedDataset:
        """Decode `sentences`. See `Featurizer.encode` for `use_cache`."""
        return DecodedDataset(self.model, self.model.encode(sentences, use_cache=use_cache))

    def predict_spans(self, sentences: Sequence[Sentence]) -> list[tuple[Span, ...]]:
        """Return the best spans of each of a corpus's `sentences`."""
        return self.decode(sentences, use_cache=True).spans

    def predict_with_probabilities(self, sentences: Sequence[Sentence]) -> list[list[tuple[Span, float]]]:
        """Return the best spans of each of `sentences`, each with its probability to four decimals."""
        decoded = self.decode(sentences)
        probabilities = iter(decoded.compute_probabilities(self.temperature).round(4).tolist())
        return [[(span, next(probabilities)) for span in spans] for spans in decoded.spans]

    def find_spans_above_threshold(self, sentences: Sequence[Sentence], threshold: float) -> list[ScoredSpan]:
        """Return every span of `sentences` whose probability reaches `threshold`. The scheme must be BIO."""
        labels, scored_spans = self.model.featurizer.labels, []
        for indices, lattice in iterate_lattices(self.model, self.model.encode(sentences, use_cache=False)):
            for index, start, end, label, probability in lattice.find_spans_above_threshold(
                threshold, self.temperature
            ):
                span = Span(start, end, labels[label])
                scored_spans.append(ScoredSpan(int(indices[index]), span, round(probability, 4)))
        return sorted(scored_spans, key=lambda scored: scored.sentence_index)
