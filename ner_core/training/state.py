"""The state of a training run, and the callbacks that observe it."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from ner_core.models.base import Model


@dataclass
class EpochMetrics:
    loss: float  # per token
    dev: float  # entity F1, from 0 to 1
    seconds: float  # wall time of the updates
    cpu_seconds: float  # processor time of the updates, which other load on the machine does not inflate


@dataclass
class TrainingState:
    model: Model  # receives the updates
    averaged_model: Model  # is scored on dev; it is `model` itself without `use_ema`
    optimizer: torch.optim.Optimizer
    epoch_count: int  # the maximum
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    history: list[EpochMetrics] = field(default_factory=list)

    @property
    def epochs_since_best(self) -> int:
        """Of equal dev scores the later is best, so that a constant zero does not stop training."""
        scores = [epoch.dev for epoch in reversed(self.history)]
        return scores.index(max(scores)) if scores else 0


class Callback:
    """Receives the `TrainingState` from `Trainer.fit`. Each method does nothing by default."""

    def on_train_begin(self, state: TrainingState) -> None:
        """Called before the first epoch. It may restore `state`."""

    def on_epoch_end(self, state: TrainingState) -> None:
        """Called after each epoch has been scored."""

    def on_train_end(self, state: TrainingState) -> None:
        """Called when training has ended, also by an exception."""
