"""A BiLSTM system's configuration: its features, where each is fused, and the layers above them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ner_core.features.featurizer import Featurizer
from ner_core.models.config import ModelConfig

if TYPE_CHECKING:
    from ner_core.models.base import Model


@dataclass(frozen=True, kw_only=True)
class BiLSTMConfig(ModelConfig):
    gated_fusion: bool = False  # mix words and characters by a gate instead of concatenating them
    num_layers: int = 1
    hidden_size: int = 200  # units per direction
    batch_norm: bool = False  # between the BiLSTMs
    sequence_classification: bool = False  # one label per sentence, from max pooling (TL 4.1.4)
    dense_size: int | None = None
    head: Literal["crf", "softmax"] = "crf"
    dropout: float = 0.5

    def create_model(self, featurizer: Featurizer) -> Model:
        from ner_core.models.bilstm.model import BiLSTMTagger

        return BiLSTMTagger(self, featurizer)
