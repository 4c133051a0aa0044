"""A feature that is defined in one module is trained, transferred, saved and loaded with no other change."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from support import CPU, make_small_config, train_model
from torch import nn

from ner_core import serialization
from ner_core.features.base import Feature, FeatureConfig
from ner_core.features.batch import WordColumn
from ner_core.inference.predictor import Predictor
from ner_core.layers import FeatureModule
from ner_core.training.config import TrainingConfig
from ner_core.training.transfer import TransferConfig, adapt_model


@dataclass(frozen=True, kw_only=True)
class CapitalizationConfig(FeatureConfig):
    name: ClassVar = "capitalization"
    order: ClassVar = 10

    embedding_dim: int = 8


@dataclass(frozen=True, eq=False)
class Capitalization(Feature[CapitalizationConfig], config_type=CapitalizationConfig):
    per_word: ClassVar = True

    config: CapitalizationConfig

    def encode(self, text):
        return {"is_title": WordColumn(np.array([word.istitle() for word in text.words], np.int64))}

    def build_module(self, *, hidden_size, dropout):
        size = self.config.embedding_dim
        return FeatureModule(self.forward, size, embedding=nn.Embedding(2, size))

    def forward(self, layers, batch):
        return layers.embedding(batch["is_title"])


def test_new_feature_trains_transfers_and_survives_saving(news, tmp_path):
    config = make_small_config("word", CapitalizationConfig()).remove_feature("words")
    training_config = TrainingConfig(epochs=3, batch_size=16, learning_rate=0.02)
    model, history = train_model(config, news["train"], news["dev"], training_config)
    assert history[-1].dev > 0.2

    serialization.save_model(tmp_path, adapt_model(model, TransferConfig(strategy="full"), news["train"]), {})
    loaded = serialization.load_model(tmp_path, CPU).model
    assert loaded.config == config
    assert Predictor(loaded).predict_spans(news["test"]) == Predictor(model).predict_spans(news["test"])
