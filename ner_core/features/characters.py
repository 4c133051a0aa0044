"""A word's characters, encoded by a CNN (DC Fig. 1) or a BiLSTM (TL Eq. 10 to 12)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from ner_core.features.base import Feature, FeatureConfig, IndexedText
from ner_core.features.batch import Batch, Column, WordSequenceColumn
from ner_core.ops.ragged import Ragged

if TYPE_CHECKING:
    from torch import Tensor

    from ner_core.layers import FeatureModule


@dataclass(frozen=True, kw_only=True)
class CharacterEncoderConfig(FeatureConfig):
    name: ClassVar = "characters"
    order: ClassVar = 1

    encoder: Literal["cnn", "lstm"]
    embedding_dim: int
    hidden_size: int  # filters, or units per direction
    projection_size: int | None = None  # of a tanh layer above the encoder (TL 3.3)
    max_length: int = 60  # a longer word loses its middle


@dataclass(frozen=True, eq=False)
class CharacterEncoder(Feature[CharacterEncoderConfig], config_type=CharacterEncoderConfig):
    per_word: ClassVar = True

    config: CharacterEncoderConfig
    characters: Sequence[str] = ()  # of the ids from 1; id 0 is the unknown character

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {character: index for index, character in enumerate(self.characters, 1)}

    def extend_vocabulary(self, form_counts: Counter[str]) -> Self:
        new_characters = sorted(set("".join(form_counts)) - set(self.characters))
        return replace(self, characters=[*self.characters, *new_characters])

    def encode(self, text: IndexedText) -> dict[str, Column]:
        max_length = self.config.max_length
        suffix_length = max_length // 2
        forms = [
            form if len(form) <= max_length else form[: max_length - suffix_length] + form[-suffix_length:]
            for form in text.forms
        ]
        ids = np.array([self._ids.get(character, 0) for character in "".join(forms)], np.int64)
        return {"characters": WordSequenceColumn(Ragged(np.array([len(form) for form in forms])), ids)}

    def build_module(self, *, hidden_size: int, dropout: float) -> FeatureModule:
        from torch import nn

        from ner_core.layers import Convolution, FeatureModule

        config = self.config
        embedding = nn.Embedding(len(self.characters) + 1, config.embedding_dim)
        nn.init.normal_(embedding.weight, std=0.5)
        nn.init.zeros_(embedding.weight[0])
        encoder: nn.Module
        if config.encoder == "cnn":
            encoder, size = Convolution(config.embedding_dim, config.hidden_size), config.hidden_size
        else:
            encoder = nn.LSTM(config.embedding_dim, config.hidden_size, bidirectional=True)
            size = 2 * config.hidden_size
        projection = nn.Linear(size, config.projection_size) if config.projection_size else None
        output_size = config.projection_size or size
        return FeatureModule(
            self.forward, output_size, embedding=embedding, encoder=encoder, projection=projection
        )

    def forward(self, layers: Any, batch: Batch) -> Tensor:
        from ner_core.ops.lstm import compute_final_states
        from ner_core.ops.rows import pool_max

        ids, layout = batch["characters"], batch.layouts["characters"]
        if self.config.encoder == "cnn":
            encoded = pool_max(layers.encoder(layers.embedding(ids), layout), layout)
        else:
            encoded = compute_final_states(layers.embedding.weight, ids, layout, layers.encoder)
        return encoded if layers.projection is None else layers.projection(encoded).tanh()

    def save(self, directory: Path, *, portable: bool) -> tuple[CharacterEncoderConfig, dict[str, Any]]:
        return self.config, {"characters": list(self.characters)}
