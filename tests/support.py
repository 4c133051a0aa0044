"""Helpers that several test modules share."""

import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch

from ner_core import devices
from ner_core.data.types import Sentence, Span
from ner_core.features.batch import HostBatch
from ner_core.models.base import build_model
from ner_core.models.presets import DC_ELMO, DC_GAZETTEER, PRESETS
from ner_core.ops.ragged import Ragged
from ner_core.training.trainer import Trainer

CPU = torch.device("cpu")
NER = [sys.executable, "-c", "from ner_core.cli import main; main()"]  # the command, in a new process
TRITON_DEVICE = (
    "cuda" if torch.cuda.is_available() else "cpu"
)  # on a CPU, Triton's interpreter runs the kernels
requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def make_small_config(name, *extra_features, **changes):
    """Return the preset `name` with small layers, and with resources that the package bundles."""
    config = PRESETS[name]
    for feature in extra_features:
        config = config.add_feature(feature)
    if (words := config.get_feature("words")) and words.vectors:
        config = config.replace_feature("words", vectors="biomed")
    if characters := config.get_feature("characters"):
        config = config.replace_feature(
            "characters", embedding_dim=16, hidden_size=min(characters.hidden_size, 32)
        )
    if config.get_feature("dictionary"):
        config = config.replace_feature("dictionary", source="sample")
    if contextual := config.get_feature("contextual"):
        config = config.replace_feature(
            "contextual", encoder="tiny-random", num_lstm_layers=min(contextual.num_lstm_layers, 1)
        )
    sizes = {"hidden_size": 32, "dense_size": config.dense_size and 32, "num_layers": 1, "dropout": 0.25}
    return replace(config, **sizes | changes)


# Every preset, and the features and heads that no preset has.
SYSTEMS = {name: make_small_config(name, num_layers=2) for name in PRESETS} | {
    "gazetteer": make_small_config("delayed-cnn", DC_GAZETTEER),
    "gazetteer-contextual": make_small_config(
        "delayed-lstm", replace(DC_GAZETTEER, per_token=True, bi_tags=True, map_labels=False), DC_ELMO
    ),
    "softmax": make_small_config("word", head="softmax", batch_norm=True, num_layers=2),
}

PARAGRAPH = (
    "The well-known firm of Mr. Ek paid a long-standing debt to the Real Ulvolm Savings Bank in 1999. "
    "Its U.S. branch, which Dr. Ilse Varn runs from Tolmark, did not. Nobody at the half-empty office of "
    "Copper Holdings would say why the money was late, or who had signed for it. The bank has since closed."
)


def adapt_labels(config, sentences):
    """Return `sentences`, with every second one positive if `config` classifies whole sequences."""
    if not config.sequence_classification:
        return sentences
    return [
        Sentence(s.tokens, (Span(0, 1, "LOC"),) if index % 2 else ()) for index, s in enumerate(sentences)
    ]


def train_model(config, train, dev, training_config, *callbacks, seed=0, device=CPU):
    """Return a trained model and its history."""
    model = build_model(config, train, seed=seed, device=device)
    return model, Trainer(model, training_config, callbacks, seed=seed).fit(train, dev)


def have_equal_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values(), strict=True))


def use_backend(backend):
    """Return a context in which `ner_core.ops` uses `backend` on every device."""
    return mock.patch.object(devices, "get_backend", lambda device: backend)


def make_layout(lengths, row_count, device="cpu"):
    return (
        HostBatch(layouts={"sentences": Ragged(np.array(lengths), row_count)})
        .to(torch.device(device))
        .sentences
    )


def get_relative_error(actual, expected):
    return ((actual - expected).norm() / expected.norm().clamp_min(1e-6)).item()
