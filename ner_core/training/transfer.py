"""Transfer (TL 3.6): which layers are copied from a source model, and which of those stay frozen."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch

from ner_core.data.tag_scheme import split_tag
from ner_core.data.types import Sentence
from ner_core.features.featurizer import Featurizer
from ner_core.models.base import Model, collect_labels, initialize_model

Strategy = Literal["tl-a", "tl-b", "tl-c", "tl-d", "full"]  # C and D are A and B in a model with BERT


@dataclass(frozen=True, kw_only=True)
class TransferConfig:
    strategy: Strategy
    label_mapping: tuple[tuple[str, str], ...] = ()  # (target type, source type); equal names need no entry
    warm_start: bool = False  # B and D: the layers that train start from the source's weights (TL 4.1.8)
    freeze_first_lstm: bool = False  # B: the first BiLSTM belongs to the representation, as for invoices

    def count_frozen_layers(self, layer_count: int) -> int:
        """Return how many of a model's `layer_count` layers, from the bottom, do not train."""
        if self.strategy in ("tl-b", "tl-d"):
            return 2 if self.freeze_first_lstm else 1
        return 0 if self.strategy == "full" else layer_count - 1

    def count_copied_layers(self, layer_count: int) -> int:
        """Return how many of a model's `layer_count` layers, from the bottom, are copied whole."""
        if self.strategy in ("tl-b", "tl-d") and not self.warm_start:
            return self.count_frozen_layers(layer_count)
        return layer_count - 1


def adapt_model(
    source: Model,
    transfer: TransferConfig,
    sentences: Sequence[Sentence],
    *,
    extra_labels: Collection[str] = (),
    seed: int = 0,
    device: torch.device | str = "cpu",
) -> Model:
    """Return a model on `device` with the weights of `source` that `transfer` copies, and others from `seed`.

    It has the entity types of the training `sentences` and `extra_labels`. Their words extend the vocabulary.
    """
    featurizer = replace(source.featurizer, labels=collect_labels(sentences, extra_labels))
    return _copy_model(source, transfer, featurizer.extend_vocabulary(sentences), seed).to(device)


def restrict_labels(model: Model, labels: list[str]) -> Model:
    """Return a copy of `model` that has only the tags of `labels`."""
    featurizer = replace(model.featurizer, labels=labels)
    return _copy_model(model, TransferConfig(strategy="full"), featurizer, 0).to(model.device).eval()


@torch.no_grad()
def _copy_model(source: Model, transfer: TransferConfig, featurizer: Featurizer, seed: int) -> Model:
    target = initialize_model(source.config, featurizer, seed)
    layers = target.get_layers()
    target.frozen_layer_count = transfer.count_frozen_layers(len(layers))
    for source_layer, layer in zip(
        source.get_layers(), layers[: transfer.count_copied_layers(len(layers))], strict=False
    ):
        weights = layer.state_dict()
        for name, weight in source_layer.state_dict().items():
            if weights[name].shape == weight.shape:
                weights[name].copy_(weight)
            else:  # an embedding whose vocabulary was extended: a new row starts at zero
                weights[name].zero_()[: len(weight)].copy_(weight)

    if transfer.strategy == "full":
        label_mapping, source_ids = (
            dict(transfer.label_mapping),
            {tag: i for i, tag in enumerate(source.featurizer.tags)},
        )
        mapped_tags = [
            f"{prefix}-{label_mapping.get(label, label)}" if label else prefix
            for prefix, label in map(split_tag, featurizer.tags)
        ]
        id_pairs = [
            (source_ids[tag], target_id) for target_id, tag in enumerate(mapped_tags) if tag in source_ids
        ]
        if len(id_pairs) > 1:  # more than O
            target.head.copy_tags(source.head, *torch.tensor(id_pairs).T)
    return target
