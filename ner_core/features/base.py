"""The interface of a feature: one object with its configuration, its arrays, their collation and its layers.

A feature imports torch only inside `build_module` and `forward`, so that featurizing does not need it.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from ner_core.features.batch import Batch, Column

if TYPE_CHECKING:
    from torch import Tensor

    from ner_core.layers import FeatureModule

Fusion = Literal["early", "delayed"]  # concatenated before the BiLSTMs, or after them


@dataclass(frozen=True, kw_only=True)
class FeatureConfig:
    """A feature's settings. A subclass's fields are stored in models, and hashed into run ids."""

    name: ClassVar[str]  # the feature's key in a configuration and in a saved model
    order: ClassVar[int]  # features are built and concatenated in this order

    fusion: Fusion = "early"


@dataclass(frozen=True, kw_only=True)
class IndexedText:
    """The input of `Feature.encode`: sentences, and an index of their distinct words."""

    sentences: Sequence[Sequence[str]]  # tokens
    words: list[str]  # distinct tokens, after Unicode normalisation
    forms: list[str]  # `words`, with digits as 0 if the model asks for it
    word_indices: np.ndarray  # each token's index in `words`
    use_cache: bool  # the text is a corpus that is read again, and not a stream
    device: str


FEATURE_TYPES: dict[type[FeatureConfig], type[Feature]] = {}


class Feature[ConfigT: FeatureConfig](ABC):
    """An immutable feature. `class F(Feature, config_type=C)` registers F for configurations of type C."""

    config: ConfigT
    per_word: ClassVar[bool] = False  # `forward` gives a row per distinct word, and not per token

    def __init_subclass__(cls, *, config_type: type[FeatureConfig]) -> None:
        super().__init_subclass__()
        FEATURE_TYPES[config_type] = cls

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # copies of a model share its vectors and vocabularies

    @classmethod
    def from_config(cls, config: ConfigT, labels: Sequence[str]) -> Self:
        """Open the resources that `config` names, for a model of the entity types `labels`."""
        return cls(config)  # type: ignore[call-arg]

    def extend_vocabulary(self, form_counts: Counter[str]) -> Self:
        """Return the feature with ids for a training set's `form_counts`, after the existing ids."""
        return self

    @abstractmethod
    def encode(self, text: IndexedText) -> dict[str, Column]:
        """Return the feature's inputs for `text`. A column's type determines how it is collated."""

    @abstractmethod
    def build_module(self, *, hidden_size: int, dropout: float) -> FeatureModule:
        """Create the feature's layers, for a model with `hidden_size` and `dropout`."""

    @abstractmethod
    def forward(self, layers: Any, batch: Batch) -> Tensor:
        """Apply the `layers` of `build_module` to the feature's inputs in `batch`."""

    @property
    def tunes_pretrained_embeddings(self) -> bool:
        """Whether the feature's parameters train at `TrainingConfig.embedding_lr_scale`."""
        return False

    def save(self, directory: Path, *, portable: bool) -> tuple[ConfigT, dict[str, Any]]:
        """Write any files into `directory`. Return the configuration to store, and the state as JSON values.

        If `portable`, neither may hold a path or a training word.
        """
        return self.config, {}

    @classmethod
    def load(cls, config: ConfigT, state: dict[str, Any], directory: Path) -> Self:
        """Restore the feature from the `config` and `state` that `save` returned for `directory`."""
        return cls(config, **state)  # type: ignore[call-arg]
