"""The model protocol: all that the trainer, the predictor and transfer know of a model family."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from ner_core import devices
from ner_core.data.types import Sentence
from ner_core.features.batch import Batch, EncodedDataset, HostBatch
from ner_core.features.featurizer import Featurizer
from ner_core.models.config import ModelConfig
from ner_core.models.heads import Head
from ner_core.ops.crf import build_lattice
from ner_core.ops.crf_scan import FORBIDDEN_SCORE

if TYPE_CHECKING:
    from ner_core.ops.crf_cpu import HostLattice
    from ner_core.ops.crf_triton import TritonLattice


class ParameterGroup(NamedTuple):
    parameters: list[nn.Parameter]
    depth: int  # of its layer below the head, which has depth 0
    is_pretrained_embedding: bool = False


class Model(nn.Module, ABC):
    """A network from a `Batch` to emissions [rows, tags], with its `config` and `featurizer`."""

    head: Head

    def __init__(self, config: ModelConfig, featurizer: Featurizer) -> None:
        super().__init__()
        self.config, self.featurizer = config, featurizer
        self.frozen_layer_count = 0  # the lowest layers that training leaves unchanged

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """Return the emissions of `batch`."""

    @abstractmethod
    def get_layers(self) -> list[nn.Module]:
        """Return the units that transfer copies and freezes, from the bottom up to `head`."""

    @property
    def device(self) -> torch.device:
        return self.head.projection.weight.device

    @property
    def uses_batch_statistics(self) -> bool:
        """Whether a layer that trains has batch normalisation."""
        layers = self.get_layers()[self.frozen_layer_count :]
        return any(isinstance(module, nn.BatchNorm1d) for layer in layers for module in layer.modules())

    def get_parameter_groups(self) -> list[ParameterGroup]:
        """Return the parameters of the layers that train, from the top down."""
        layers = self.get_layers()[self.frozen_layer_count :]
        return [
            ParameterGroup(list(layer.parameters()), depth) for depth, layer in enumerate(reversed(layers))
        ]

    def start_training(self, max_layer_count: int | None = None) -> int:
        """Put the unfrozen layers in training mode, or only the top `max_layer_count`. Return how many."""
        layers = self.get_layers()
        count = min(len(layers) - self.frozen_layer_count, max_layer_count or len(layers))
        self.train()
        for depth, layer in enumerate(reversed(layers)):
            layer.train(depth < count).requires_grad_(depth < count)
        return count

    def use_training_threads(self) -> AbstractContextManager[None]:
        """Return a context that divides torch's CPU threads as suits this family's training."""
        return nullcontext()

    def encode(self, sentences: Sequence[Sentence], *, use_cache: bool = True) -> EncodedDataset:
        """Return the model's inputs for `sentences`. See `Featurizer.encode` for `use_cache`."""
        return self.featurizer.encode(sentences, use_cache=use_cache, device=str(self.device))

    def precompute_frozen_layers(self, dataset: EncodedDataset, batches: Collection) -> EncodedDataset:
        """Return `dataset` with the frozen layers' output, computed in `batches`, if supported."""
        return dataset

    def compute_emissions(self, batch: Batch) -> Tensor:
        """Return the emissions of `batch` in mixed precision. Its optional `tag_mask` forbids tags."""
        with devices.use_mixed_precision(self.device):
            emissions = self(batch)
        if "tag_mask" in batch.tensors:
            return emissions.masked_fill(batch["tag_mask"], FORBIDDEN_SCORE)
        return emissions

    def compute_loss(self, batch: Batch) -> Tensor:
        """Return the negative log-likelihood of `batch["tags"]`, summed over sentences."""
        return self.head.compute_loss(self.compute_emissions(batch), batch["tags"], batch.sentences)

    @torch.no_grad()
    def compute_lattice(self, host_batch: HostBatch) -> HostLattice | TritonLattice:
        """Return a decoder of the scores of `host_batch`, in evaluation mode."""
        if self.training:
            self.eval()
        batch = host_batch.to(self.device)
        return build_lattice(self.compute_emissions(batch), self.head.get_transitions(), batch.sentences)


def build_model(
    config: ModelConfig,
    sentences: Sequence[Sentence],
    *,
    extra_labels: Collection[str] = (),
    seed: int = 0,
    device: torch.device | str = "cpu",
) -> Model:
    """Return an untrained model of `config` on `device`, with initial weights drawn from `seed`.

    It has the vocabulary and the entity types of the training `sentences`, and the types `extra_labels`.
    """
    featurizer = config.create_featurizer(collect_labels(sentences, extra_labels)).extend_vocabulary(
        sentences
    )
    return initialize_model(config, featurizer, seed).to(device)


def collect_labels(sentences: Sequence[Sentence], extra_labels: Collection[str] = ()) -> list[str]:
    """Return the entity types in `sentences` and `extra_labels`, sorted."""
    return sorted({*extra_labels, *(span.label for sentence in sentences for span in sentence.spans)})


def initialize_model(config: ModelConfig, featurizer: Featurizer, seed: int = 0) -> Model:
    """Create the model on the CPU with weights from `seed`, leaving the caller's random state unchanged."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return config.create_model(featurizer)
