"""The hyperparameters of training."""

from dataclasses import dataclass
from typing import Literal

LAYERWISE_LR_DIVISOR = 2.6  # TL 3.6


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    epochs: int
    batch_size: int
    learning_rate: float
    optimizer: Literal["adam", "nadam"] = "adam"
    patience: int | None = None  # epochs without a better dev score before training stops
    keep_last: bool = False  # keep the last epoch and not the best, for a dev set too small to select by
    min_steps: int = 0  # a small training set gets more epochs
    linear_lr_decay: bool = False  # the learning rate falls to zero over the second half
    use_ema: bool = False  # score and keep an exponential moving average of the weights
    embedding_lr_scale: float | None = None  # the learning rate's factor for pretrained word vectors
    max_grad_norm: float = 5.0
    layerwise_lr_decay: bool = False  # each layer's rate is that of the layer above / LAYERWISE_LR_DIVISOR
    gradual_unfreezing: bool = False  # one more layer trains in each epoch, from the top (TL 3.6)

    def get_steps_per_epoch(self, sentence_count: int) -> int:
        """Return the number of batches in `sentence_count` training sentences."""
        return -(-sentence_count // self.batch_size)

    def get_epoch_count(self, sentence_count: int) -> int:
        """Return the maximum number of epochs for `sentence_count` training sentences."""
        return max(self.epochs, -(-self.min_steps // self.get_steps_per_epoch(sentence_count)))

    def get_learning_rate(self, progress: float) -> float:
        """Return the learning rate after the fraction `progress` of all steps."""
        return (
            self.learning_rate * min(1.0, 2 * (1 - progress)) if self.linear_lr_decay else self.learning_rate
        )

    def get_lr_scale(self, depth: int, *, is_pretrained_embedding: bool) -> float:
        """Return the learning rate's factor for parameters `depth` layers below the head."""
        scale = LAYERWISE_LR_DIVISOR**-depth if self.layerwise_lr_decay else 1.0
        if is_pretrained_embedding and self.embedding_lr_scale:
            scale *= self.embedding_lr_scale
        return scale
