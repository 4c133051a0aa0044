from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from support import CPU, make_small_config, train_model

from ner_core.data.corpus import Corpus
from ner_core.data.types import Sentence
from ner_core.features.words import hash_word
from ner_core.models.bilstm.representation import Representation
from ner_core.training.config import TrainingConfig
from ner_core.training.trainer import Trainer
from ner_core.training.transfer import TransferConfig, adapt_model

MAPPING = (("Protein", "GENE"),)
TRAINING = TrainingConfig(epochs=2, batch_size=16, learning_rate=0.01, use_ema=True, keep_last=True)
GENES, PROTEINS = (Corpus(name).split("train")[:48] for name in ("sample-gene", "sample-protein"))
LAYERS = {"representation", "stack", "dense", "head"}
BODY = LAYERS - {"head"}


@cache
def train_source(preset="word-char-attention"):
    return train_model(
        make_small_config(preset, batch_norm=True, num_layers=2), GENES, GENES, TRAINING, seed=7
    )[0]


def adapt_and_train(source, training_config, strategy, **options):
    model = adapt_model(source, TransferConfig(strategy=strategy, **options), PROTEINS)
    if training_config:
        Trainer(model, training_config).fit(PROTEINS, PROTEINS)
    return model


def compare_layers(source, target, get_tensors=lambda model: dict(model.named_parameters())):
    """Return the layers in which every tensor equals the source's, and those in which none does."""
    is_equal = {layer: set() for layer in LAYERS}
    for name, expected in get_tensors(source).items():
        actual = get_tensors(target)[name]
        is_equal[name.split(".")[0]].add(
            torch.equal(actual[: len(expected)] if actual.dim() else actual, expected)
        )
    return tuple({layer for layer in LAYERS if is_equal[layer] == {answer}} for answer in (True, False))


@pytest.mark.parametrize(
    ("preset", "strategy", "options", "copied", "frozen"),
    [
        ("word-char-attention", "tl-a", {}, BODY, BODY),
        ("word-char-bert", "tl-c", {}, BODY, BODY),
        ("word-char-attention", "tl-b", {}, {"representation"}, {"representation"}),
        ("word-char-bert", "tl-d", {}, {"representation"}, {"representation"}),
        ("word-char-attention", "tl-b", {"warm_start": True}, BODY, {"representation"}),
        ("word-char-attention", "full", {}, BODY, set()),
        ("word-char-attention", "full", {"label_mapping": MAPPING}, LAYERS, set()),
    ],
)
def test_strategy_copies_and_freezes_its_layers(preset, strategy, options, copied, frozen):
    source = train_source(preset)
    initial, trained = (adapt_and_train(source, config, strategy, **options) for config in (None, TRAINING))
    assert compare_layers(source, initial) == (copied, LAYERS - copied)
    assert compare_layers(initial, trained)[1] == LAYERS - frozen
    assert (
        compare_layers(source, trained, torch.nn.Module.state_dict)[0] == frozen
    )  # batch-norm statistics too


def test_vocabulary_is_extended_and_new_word_starts_at_pretrained_vector():
    source, target = train_source(), adapt_and_train(train_source(), TRAINING, "tl-a")
    old_words, new_words = (model.featurizer.features["words"] for model in (source, target))
    assert new_words.word_hashes[: len(old_words.word_hashes)] == old_words.word_hashes
    tokens = [token for sentence in PROTEINS for token in sentence.tokens]
    assert set(target.featurizer.features["characters"].characters) >= set("".join(tokens)) - set("123456789")
    added = new_words.word_hashes[len(old_words.word_hashes) :]
    word = next(token for token in tokens if hash_word(token) in added and token in old_words.vectors.rows)
    batch = target.encode([Sentence((word,))]).collate(np.arange(1)).to(CPU)
    assert (
        target.representation.features["words"](batch)[0].tolist()
        == old_words.vectors.lookup([word])[0].tolist()
    )


def test_frozen_layers_are_computed_once(monkeypatch):
    source, calls, forward = train_source(), [], Representation.forward
    monkeypatch.setattr(
        Representation, "forward", lambda *args, **kwargs: calls.append(1) or forward(*args, **kwargs)
    )
    adapt_and_train(source, replace(TRAINING, epochs=5), "tl-b")
    assert len(calls) == 2  # the training set, and dev


def test_gradual_unfreezing_adds_one_layer_per_epoch():
    target = adapt_and_train(
        train_source(), replace(TRAINING, gradual_unfreezing=True), "full", label_mapping=MAPPING
    )
    expected = {"representation", "stack"}, {"dense", "head"}
    assert compare_layers(train_source(), target, torch.nn.Module.state_dict) == expected


def test_layerwise_decay_divides_learning_rate_per_layer():
    one_step = replace(TRAINING, epochs=1, batch_size=99, layerwise_lr_decay=True, use_ema=False)
    source, target = train_source(), adapt_and_train(train_source(), one_step, "full", label_mapping=MAPPING)
    for depth, layers in enumerate(zip(source.get_layers()[::-1], target.get_layers()[::-1], strict=True)):
        pairs = zip(*(layer.parameters() for layer in layers), strict=True)
        change = max((new[: len(old)] - old).abs().max() for old, new in pairs)
        assert change.item() == pytest.approx(0.01 / 2.6**depth, rel=1e-2)  # Adam's first step is its rate
