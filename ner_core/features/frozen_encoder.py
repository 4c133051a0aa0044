"""A frozen encoder's layers, mixed and scaled as in ELMo, with optional BiLSTMs above them (DC Fig. 4)."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ner_core.errors import InputError
from ner_core.features import contextual, encoders
from ner_core.features.base import Feature, FeatureConfig, IndexedText
from ner_core.features.batch import Batch, Column, TokenColumn

if TYPE_CHECKING:
    from torch import Tensor

    from ner_core.layers import FeatureModule

IN_MODEL_DIRECTORY = "./encoder"


@dataclass(frozen=True, kw_only=True)
class ContextualEncoderConfig(FeatureConfig):
    name: ClassVar = "contextual"
    order: ClassVar = 3

    encoder: str  # see `encoders.load`
    layers: encoders.Layers
    num_lstm_layers: int = 0  # of its own BiLSTM stack, which has the model's hidden size


@dataclass(frozen=True, eq=False)
class ContextualEncoder(Feature[ContextualEncoderConfig], config_type=ContextualEncoderConfig):
    config: ContextualEncoderConfig
    shape: Sequence[int]  # layers, width
    revision: str | None  # None in a model of format 1, which did not store it

    @classmethod
    def from_config(cls, config: ContextualEncoderConfig, labels: Sequence[str]) -> Self:
        revision = encoders.get_revision(config.encoder)
        table, _ = contextual.cached(config.encoder, config.layers, [["."]], revision=revision)
        return cls(config, table.shape[1:], revision)

    def encode(self, text: IndexedText) -> dict[str, Column]:
        name, layers = self.config.encoder, self.config.layers
        tokens = iter(text.word_indices.tolist())
        sentences = [[text.words[next(tokens)] for _ in sentence] for sentence in text.sentences]
        if text.use_cache:
            table, row_indices = contextual.cached(
                name, layers, sentences, text.device, revision=self.revision
            )
            return {"contextual": TokenColumn(table, row_indices)}
        encoder = encoders.load(name, layers, text.device, revision=self.revision)
        return {"contextual": TokenColumn(encoder.encode(sentences))}

    def build_module(self, *, hidden_size: int, dropout: float) -> FeatureModule:
        import torch
        from torch import nn

        from ner_core.layers import BiLSTMBlock, FeatureModule

        layer_count, width = self.shape
        sizes = [width] + [2 * hidden_size] * self.config.num_lstm_layers
        return FeatureModule(
            self.forward,
            sizes[-1],
            mix=nn.Parameter(torch.zeros(layer_count)) if layer_count > 1 else None,
            scale=nn.Parameter(torch.ones(())) if layer_count > 1 else None,
            stack=nn.ModuleList(BiLSTMBlock(size, hidden_size, dropout=dropout) for size in sizes[:-1]),
        )

    def forward(self, layers: Any, batch: Batch) -> Tensor:
        from ner_core.devices import get_compute_dtype

        states = batch["contextual"].to(get_compute_dtype(batch["contextual"].device)).unbind(1)
        if layers.mix is None:
            # The sum of four layers is divided by four, to start on the scale of the other features.
            x = states[0] / (4 if self.config.layers == "last4" else 1)
        else:
            weights = layers.scale * layers.mix.softmax(0)
            x = states[0] * weights[0]
            for state, weight in zip(states[1:], weights[1:], strict=True):
                x = x + state * weight
        for block in layers.stack:
            x = block(x, batch.sentences)
        return x

    def save(self, directory: Path, *, portable: bool) -> tuple[ContextualEncoderConfig, dict[str, Any]]:
        config = self.config
        revision = self.revision or encoders.get_revision(config.encoder)
        if portable and (source := Path(config.encoder).expanduser()).is_dir():
            (directory / IN_MODEL_DIRECTORY).mkdir()
            for path in encoders.list_revision_files(source):
                shutil.copyfile(path, directory / IN_MODEL_DIRECTORY / path.name)
            config = replace(config, encoder=IN_MODEL_DIRECTORY)
        return config, {"shape": list(self.shape), "revision": revision}

    @classmethod
    def load(cls, config: ContextualEncoderConfig, state: dict[str, Any], directory: Path) -> Self:
        if config.encoder.startswith("elmo:"):
            raise InputError(
                "the model names a TensorFlow program to execute, which is not allowed", directory
            )
        if config.encoder == IN_MODEL_DIRECTORY:
            config = replace(config, encoder=str(directory.absolute() / IN_MODEL_DIRECTORY))
        return cls(config, **state)
