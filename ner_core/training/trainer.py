"""The one training loop, for every model family and device."""

import copy
import math
import time
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import torch

from ner_core import devices
from ner_core.data.types import Sentence
from ner_core.errors import InputError
from ner_core.features.batch import EncodedDataset, TokenColumn
from ner_core.inference.predictor import make_inference_batches
from ner_core.models.base import Model
from ner_core.training import streams
from ner_core.training.config import TrainingConfig
from ner_core.training.evaluation import DevScorer
from ner_core.training.sampler import make_training_batches
from ner_core.training.state import Callback, EpochMetrics, TrainingState
from ner_core.training.step import TrainingStep, create_optimizer

STEPS_PER_TURN = 8  # queued on a GPU before other runs get the host


class Trainer:
    """Trains `model` in place under `config`. `seed` determines the batches and the dropout masks."""

    def __init__(
        self, model: Model, config: TrainingConfig, callbacks: Sequence[Callback] = (), *, seed: int = 0
    ) -> None:
        self.model, self.config, self.callbacks, self.seed = model, config, callbacks, seed

    def fit(self, train: Sequence[Sentence], dev: Sequence[Sentence] = ()) -> list[EpochMetrics]:
        """Train on `train`, keep the best epoch on `dev` or else the last, and return the history."""
        model, config = self.model, self.config
        with ExitStack() as stack:
            stack.enter_context(streams.use_run_stream(model.device))
            stack.enter_context(torch.random.fork_rng([]))
            stack.enter_context(devices.flush_denormals())
            dataset = self.encode(train).add_columns(tags=TokenColumn(model.featurizer.encode_tags(train)))
            scorer = DevScorer(model, dev, self.encode(dev)) if dev else None
            # `to` restores the contiguous weights that cuDNN needs.
            averaged_model = copy.deepcopy(model).to(model.device) if config.use_ema else model
            epoch_count = config.get_epoch_count(len(train))
            state = TrainingState(model, averaged_model, create_optimizer(model, config), epoch_count)
            for callback in self.callbacks:
                callback.on_train_begin(state)
                stack.callback(callback.on_train_end, state)
            step = TrainingStep(state, dataset, config, epoch_count * config.get_steps_per_epoch(len(train)))
            stack.callback(step.close)
            stack.enter_context(model.use_training_threads())

            while len(state.history) < epoch_count and state.epochs_since_best < (
                config.patience or math.inf
            ):
                metrics = self._train_epoch(step, len(state.history))
                for averaged, current in zip(averaged_model.buffers(), model.buffers(), strict=True):
                    averaged.copy_(current)
                metrics.dev = scorer.score(averaged_model) if scorer else 0.0
                state.history.append(metrics)
                if config.keep_last or not state.epochs_since_best:
                    state.best_weights = {name: x.clone() for name, x in averaged_model.state_dict().items()}
                for callback in self.callbacks:
                    callback.on_epoch_end(state)

            model.load_state_dict(state.best_weights)
        model.eval().requires_grad_(True)
        return state.history

    def encode(self, sentences: Sequence[Sentence]) -> EncodedDataset:
        """Return the inputs of the layers that train, for `sentences`, on the model's device."""
        dataset = self.model.encode(sentences)
        batches = make_inference_batches(dataset.sentences.lengths, self.model.device)
        return self.model.precompute_frozen_layers(dataset, batches).to(self.model.device)

    def _train_epoch(self, step: TrainingStep, epoch: int) -> EpochMetrics:
        model, config, sentences = self.model, self.config, step.dataset.sentences
        generator = np.random.default_rng(
            [self.seed, epoch]
        )  # a resumed run draws the same batches and masks
        devices.seed_generators(int(generator.integers(2**63)), model.device)
        trainable_layer_count = model.start_training(epoch + 1 if config.gradual_unfreezing else None)
        batches = make_training_batches(
            sentences.lengths, config.batch_size, generator, batch_norm=model.uses_batch_statistics
        )

        start_time, start_cpu_time, previous_turn = time.perf_counter(), time.process_time(), None
        step.total_loss.zero_()
        for step_index, sentence_indices in enumerate(batches, epoch * len(batches)):
            step.run(sentence_indices, step_index, trainable_layer_count)
            if step_index % STEPS_PER_TURN == 0:
                current_turn = streams.record_event()
                streams.wait_for_event(previous_turn)
                previous_turn = current_turn
        streams.wait_for_event(streams.record_event())

        loss = step.total_loss.item() / sentences.token_count
        if not math.isfinite(loss + torch.nn.utils.get_total_norm(step.parameters).item()):
            raise InputError(
                f"training stopped in epoch {epoch + 1}: the loss or a weight is not finite (loss {loss:g}). "
                "Check the word vectors or the encoder for extreme values, or set NER_PRECISION=fp32."
            )
        return EpochMetrics(loss, 0.0, time.perf_counter() - start_time, time.process_time() - start_cpu_time)
