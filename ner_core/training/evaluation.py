"""Entity F1 on a dev set, decoded and counted on the model's device."""

from collections.abc import Sequence

import torch

from ner_core.data.types import Sentence
from ner_core.features.batch import EncodedDataset
from ner_core.inference import decoding
from ner_core.inference.predictor import iterate_lattices
from ner_core.metrics import compute_f1
from ner_core.models.base import Model
from ner_core.ops.rows import to_device


class DevScorer:
    """Scores copies of `model` on `sentences`, which `dataset` encodes."""

    def __init__(self, model: Model, sentences: Sequence[Sentence], dataset: EncodedDataset) -> None:
        tags, gold_path = model.featurizer.tags, model.featurizer.encode_tags(sentences)
        self.dataset = dataset
        self.gold_count = sum(len(sentence.spans) for sentence in sentences)  # also of types that it lacks
        self.gold_path = to_device(gold_path, model.device)
        self.gold_spans = to_device(decoding.extract_spans(gold_path, tags), model.device)
        self.is_continuation = to_device(decoding.mark_continuations(tags), model.device)

    def score(self, model: Model) -> float:
        """Return `model`'s entity F1."""
        path = self.gold_path.new_zeros(len(self.gold_path) + 1)  # with an O after the last token
        for indices, lattice in iterate_lattices(model, self.dataset):
            rows = to_device(self.dataset.sentences.get_rows(indices), model.device)
            path.index_copy_(0, rows, to_device(lattice.path, model.device))
        is_continuation = self.is_continuation[path]
        errors_before = torch.cat([path[-1:], (path[:-1] != self.gold_path).cumsum(0)])
        starts, ends, _ = self.gold_spans.unbind(1)
        is_correct = (errors_before[starts] == errors_before[ends]) & ~is_continuation[ends]
        is_start = (path > 0) & ~is_continuation
        correct_count, predicted_count = torch.stack([is_correct.sum(), is_start.sum()]).tolist()
        return float(compute_f1(correct_count, predicted_count + self.gold_count))
