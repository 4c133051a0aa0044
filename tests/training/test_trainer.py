import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import have_equal_weights, make_small_config, train_model

from ner_core import InputError
from ner_core.data.types import Sentence, Span
from ner_core.inference.predictor import Predictor, make_inference_batches
from ner_core.metrics import score_spans
from ner_core.models.base import build_model
from ner_core.training import step
from ner_core.training.checkpoint import Checkpoint
from ner_core.training.config import TrainingConfig
from ner_core.training.evaluation import DevScorer
from ner_core.training.sampler import make_training_batches
from ner_core.training.state import Callback
from ner_core.training.trainer import Trainer

SHORT = TrainingConfig(epochs=3, batch_size=16, learning_rate=0.01, linear_lr_decay=True, use_ema=True)
CONFIG = make_small_config("delayed-lstm", batch_norm=True, num_layers=2)


class Interrupt(Callback):
    """Raises KeyboardInterrupt after the second epoch."""

    def __init__(self):
        self.reported_epochs = []

    def on_epoch_end(self, state):
        self.reported_epochs.append(len(state.history))
        if len(state.history) == 2:
            raise KeyboardInterrupt


@pytest.fixture
def train_briefly(news):
    def train(training_config=SHORT, *callbacks, seed=0, sentence_count=64, config=CONFIG):
        return train_model(
            config, news["train"][:sentence_count], news["dev"], training_config, *callbacks, seed=seed
        )

    return train


def test_seed_determines_weights_and_leaves_global_generator(train_briefly):
    previous_state = torch.get_rng_state()
    model, _ = train_briefly()
    assert torch.equal(previous_state, torch.get_rng_state())
    assert have_equal_weights(model, train_briefly()[0])
    assert not have_equal_weights(model, train_briefly(seed=1)[0])


@pytest.mark.parametrize(
    "changes",
    [{}, {"optimizer": "nadam", "use_ema": False}, {"gradual_unfreezing": True, "layerwise_lr_decay": True}],
)
def test_interrupted_run_resumes_to_same_weights(changes, train_briefly, tmp_path):
    config, interrupt = replace(SHORT, keep_last=True, **changes), Interrupt()
    with pytest.raises(KeyboardInterrupt):
        train_briefly(config, Checkpoint(tmp_path / "run"), interrupt)
    resumed, history = train_briefly(config, Checkpoint(tmp_path / "run"), interrupt)
    expected, expected_history = train_briefly(config)
    assert interrupt.reported_epochs == [1, 2, 3]
    assert have_equal_weights(resumed, expected)
    assert [epoch.loss for epoch in history] == [epoch.loss for epoch in expected_history]


@pytest.mark.parametrize("fault", ["truncated", "unwritable"])
def test_unusable_checkpoint_does_not_stop_training(fault, train_briefly, tmp_path, caplog):
    expected, _ = train_briefly(SHORT, Checkpoint(path := tmp_path / "run"))
    path.write_bytes(path.read_bytes()[:5000])
    with caplog.at_level(logging.WARNING, "ner_core"):
        actual, _ = train_briefly(SHORT, Checkpoint(path if fault == "truncated" else path / "below-a-file"))
    assert have_equal_weights(actual, expected)
    assert len(caplog.messages) == 1 and str(path) in caplog.text


def test_best_epoch_is_kept_and_patience_stops_training(train_briefly, monkeypatch):
    scored_weights, scores = [], iter([0.1, 0.7, 0.3, 0.6, 0.9])

    def score(self, model):
        scored_weights.append(model.head.projection.weight.clone())
        return next(scores)

    monkeypatch.setattr(DevScorer, "score", score)
    model, history = train_briefly(replace(SHORT, epochs=9, patience=2))
    assert len(history) == 4
    assert torch.equal(model.head.projection.weight, scored_weights[1])


@pytest.mark.parametrize("scheme", ["BIO", "BIOES"])
def test_dev_score_equals_span_f1_of_kept_model(scheme, news):
    dev = [*news["dev"], Sentence(("a", "b"), (Span(0, 2, "UNKNOWN"),))]
    model, history = train_model(replace(CONFIG, scheme=scheme), news["train"], dev, replace(SHORT, epochs=5))
    expected = score_spans([sentence.spans for sentence in dev], Predictor(model).predict_spans(dev)).f1
    assert 1 > expected == max(epoch.dev for epoch in history) > 0.6


def test_direction_threads_give_same_weights_and_restore_thread_count(train_briefly):
    expected, _ = train_briefly()
    torch.set_num_threads(2)
    try:
        assert have_equal_weights(train_briefly()[0], expected)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


def test_micro_batches_give_same_loss(train_briefly, monkeypatch, fp32):
    config, unclipped = make_small_config("delayed-lstm", dropout=0), replace(SHORT, max_grad_norm=1e9)
    expected = [epoch.loss for epoch in train_briefly(unclipped, config=config)[1]]
    monkeypatch.setattr(step, "TOKENS_PER_MICRO_BATCH", 50)
    assert [epoch.loss for epoch in train_briefly(unclipped, config=config)[1]] == pytest.approx(
        expected, rel=1e-4
    )


def test_non_finite_loss_stops_training_before_checkpoint(news, tmp_path):
    model = build_model(CONFIG, news["train"][:32])
    model.dense.weight.data[0, 0] = torch.nan
    with pytest.raises(InputError, match=r"epoch 1.*not finite"):
        Trainer(model, SHORT, [Checkpoint(tmp_path / "run")]).fit(news["train"][:32], news["dev"])
    assert not (tmp_path / "run").exists()


def test_small_training_set_gets_min_steps():
    config = replace(SHORT, min_steps=100)
    assert (config.get_epoch_count(17), config.get_epoch_count(10_000)) == (50, 3)


@given(st.lists(st.integers(0, 900), min_size=1, max_size=60).map(np.array), st.integers(1, 20))
def test_batches_contain_each_sentence_once(lengths, batch_size):
    batches = make_training_batches(lengths, batch_size, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert max(map(len, batches)) <= batch_size
    inferred = [index for batch in make_inference_batches(lengths, "cpu") for index in batch]
    assert sorted(inferred) == np.flatnonzero(lengths).tolist()
