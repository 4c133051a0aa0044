"""Training batches. A batch takes as many LSTM steps as its longest sentence, so lengths are bucketed."""

import numpy as np

# Standard deviation of the log-normal noise on sentence lengths before bucketing, so that batches differ
# between epochs.
LENGTH_NOISE_STD = 0.1
# Batch normalisation needs each batch to resemble the training set, or its running statistics fit no batch.
BATCH_NORM_LENGTH_NOISE_STD = 1.0


def make_training_batches(
    lengths: np.ndarray, batch_size: int, generator: np.random.Generator, *, batch_norm: bool = False
) -> list[np.ndarray]:
    """Return batches of at most `batch_size` sentence indices with similar `lengths`, in random order."""
    noise_std = BATCH_NORM_LENGTH_NOISE_STD if batch_norm else LENGTH_NOISE_STD
    order = np.argsort((lengths + 5) * np.exp(generator.normal(0, noise_std, len(lengths))))
    batches = np.array_split(order, -(-len(order) // batch_size))
    return [batches[index] for index in generator.permutation(len(batches))]
