"""Sequences of different lengths, concatenated: one row per token, and no padding between sequences."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


def round_up(count: int, min_step: int = 32) -> int:
    """Round `count` up to one of eight sizes per octave, and to a multiple of `min_step`.

    The CPU's matrix library compiles a kernel for each new shape, so the number of shapes must stay small.
    """
    step = max(min_step, 1 << max(count.bit_length() - 4, 0))
    return max(-(-count // step), 1) * step


def expand_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate `arange(start, start + length)` for each pair of `starts` and `lengths`."""
    return (starts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())


def pad_rows(values: np.ndarray, row_count: int) -> np.ndarray:
    """Append zeros to `values` until its first dimension is `row_count`."""
    padded = np.zeros((row_count, *values.shape[1:]), values.dtype)
    padded[: len(values)] = values
    return padded


class Layout(NamedTuple):
    """A `Ragged` as tensors. Rows after the last token are padding, and so is a sequence of length 0."""

    starts: Tensor  # [sequences]
    lengths: Tensor  # [sequences]
    sequence_ids: Tensor  # [rows], 0 for padding
    remaining: Tensor  # [rows]: tokens from this row to the end of its sequence, 0 for padding
    host_lengths: Tensor  # `lengths` on the CPU. The Triton backend never reads it, so it can be captured.

    def to_ragged(self) -> Ragged:
        """Return the layout on the host, without reading from the device."""
        return Ragged(self.host_lengths.numpy(), len(self.remaining))


class Ragged:
    """The positions of sequences with `lengths` in an array of `padded_count` rows (default: no padding)."""

    def __init__(self, lengths: np.ndarray, padded_count: int | None = None) -> None:
        self.lengths = np.asarray(lengths, dtype=np.int64)
        self.starts = self.lengths.cumsum() - self.lengths
        self.token_count = int(self.lengths.sum())
        self.padded_count = self.token_count if padded_count is None else padded_count

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def last_indices(self) -> np.ndarray:
        """The last row of each sequence."""
        return self.starts + self.lengths - 1

    @cached_property
    def longest_first(self) -> np.ndarray:
        """The sequences' indices by decreasing length."""
        return np.argsort(-self.lengths, kind="stable")

    @cached_property
    def batch_sizes(self) -> list[int]:
        """The number of sequences that have a token at each time step."""
        return (len(self) - np.cumsum(np.bincount(self.lengths))[:-1]).tolist()

    def get_rows(self, sequence_indices: np.ndarray) -> np.ndarray:
        """Return the rows of the sequences at `sequence_indices`, concatenated."""
        return expand_ranges(self.starts[sequence_indices], self.lengths[sequence_indices])

    def pad(self, values: np.ndarray) -> np.ndarray:
        """Append zeros to `values`, which has one row per token, for the padding rows."""
        return pad_rows(values, self.padded_count)

    def get_layout_arrays(self) -> list[np.ndarray]:
        """Return the fields of `Layout` that go to the device, in order."""
        sequence_ids = np.arange(len(self)).repeat(self.lengths)
        remaining = (self.starts + self.lengths)[sequence_ids] - np.arange(self.token_count)
        return [self.starts, self.lengths, self.pad(sequence_ids), self.pad(remaining)]
