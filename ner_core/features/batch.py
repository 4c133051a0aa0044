"""Collation: from an encoded dataset and sentence indices to the tensors of one batch.

Every index is computed here, in numpy. torch is imported only to move the result to a device.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ner_core.ops.ragged import Layout, Ragged, expand_ranges, pad_rows, round_up

if TYPE_CHECKING:
    import torch
    from torch import Tensor

type Table = np.ndarray | Tensor

MIN_STATIC_ROWS, MIN_STATIC_SENTENCES = 1024, 64  # a GPU is no faster on fewer


@dataclass(frozen=True)
class Batch:
    """A model's input: named `tensors`, and the `layouts` of those that are ragged."""

    tensors: dict[str, Tensor]
    layouts: dict[str, Layout]

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]

    @property
    def sentences(self) -> Layout:
        return self.layouts["sentences"]


@dataclass(frozen=True)
class HostBatch:
    """A `Batch` as numpy arrays. For a name in `tables`, `arrays` holds row indices into that tensor."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    layouts: dict[str, Ragged] = field(default_factory=dict)
    tables: dict[str, Tensor] = field(default_factory=dict)

    def add_rows(self, name: str, table: Table, row_indices: np.ndarray) -> None:
        """Add `table[row_indices]` as `name`. The rows of a tensor are gathered later, on its device."""
        if isinstance(table, np.ndarray):
            self.arrays[name] = np.asarray(table[row_indices])
        else:
            self.arrays[name], self.tables[name] = row_indices, table

    def flatten(self) -> list[np.ndarray]:
        """Return every array that must be copied to the device, in the order that `unflatten` expects."""
        layout_arrays = (array for ragged in self.layouts.values() for array in ragged.get_layout_arrays())
        return [*self.arrays.values(), *layout_arrays]

    def unflatten(self, copies: Sequence[Tensor]) -> Batch:
        """Build the batch from `copies` of the result of `flatten`."""
        import torch

        remaining = iter(copies)
        tensors = {name: next(remaining) for name in self.arrays}
        for name, table in self.tables.items():
            tensors[name] = table.index_select(0, tensors[name])
        layouts = {
            name: Layout._make(
                [*(next(remaining) for _ in Layout._fields[:-1]), torch.from_numpy(ragged.lengths)]
            )
            for name, ragged in self.layouts.items()
        }
        return Batch(tensors, layouts)

    def to(self, device: torch.device) -> Batch:
        """Return the batch as tensors on `device`."""
        from ner_core.ops.rows import to_device

        return self.unflatten([to_device(array, device) for array in self.flatten()])


class Selection:
    """The sentences of `dataset` at `sentence_indices`, and their tokens and distinct words.

    With `static_shapes`, counts are padded to powers of two, so that a few CUDA graphs serve every batch.
    """

    def __init__(self, dataset: EncodedDataset, sentence_indices: np.ndarray, static_shapes: bool) -> None:
        self.dataset, self.sentence_indices, self.static_shapes = dataset, sentence_indices, static_shapes
        lengths = dataset.sentences.lengths[sentence_indices]
        if static_shapes:
            lengths = pad_rows(lengths, _round_to_power_of_two(len(lengths), MIN_STATIC_SENTENCES))
        self.sentences = self.build_layout(lengths)
        self.token_indices = self.sentences.pad(dataset.sentences.get_rows(sentence_indices))

    def get_padded_count(self, count: int) -> int:
        """Return the number of rows of a tensor that holds `count` rows."""
        return _round_to_power_of_two(count, MIN_STATIC_ROWS) if self.static_shapes else round_up(count)

    def build_layout(self, lengths: np.ndarray) -> Ragged:
        """Return the padded layout of sequences with `lengths`."""
        return Ragged(lengths, self.get_padded_count(int(lengths.sum())))

    @cached_property
    def _unique_words(self) -> tuple[np.ndarray, np.ndarray]:
        words = self.dataset.word_indices[self.token_indices[: self.sentences.token_count]]
        distinct, inverse = np.unique(words, return_inverse=True)
        return distinct, self.sentences.pad(inverse)

    def select_words(self, batch: HostBatch) -> np.ndarray:
        """Return the distinct words' indices, and add each token's `word_indices` to `batch`."""
        distinct, batch.arrays["word_indices"] = self._unique_words
        return distinct


def _round_to_power_of_two(count: int, min_count: int) -> int:
    return max(1 << (count - 1).bit_length(), min_count)


class Column(Protocol):
    """One input of a model, for a whole dataset."""

    def collate(self, name: str, selection: Selection, batch: HostBatch) -> None:
        """Add the values of `selection` to `batch` as `name`."""

    def to(self, device: torch.device) -> Column:
        """Return the column with its large tables on the GPU `device`, so that batches copy only indices."""


@dataclass(frozen=True)
class WordColumn:
    """A row of `table` for each distinct word. A batch has a row for each of its own distinct words."""

    table: Table

    def collate(self, name: str, selection: Selection, batch: HostBatch) -> None:
        words = selection.select_words(batch)
        batch.add_rows(name, self.table, pad_rows(words, selection.get_padded_count(len(words))))

    def to(self, device: torch.device) -> Column:
        return WordColumn(_move_table(self.table, device))


@dataclass(frozen=True)
class TokenColumn:
    """The row `table[row_indices[i]]` for token i, or `table[i]` without `row_indices`."""

    table: Table
    row_indices: np.ndarray | None = None

    def collate(self, name: str, selection: Selection, batch: HostBatch) -> None:
        tokens = selection.token_indices
        batch.add_rows(name, self.table, tokens if self.row_indices is None else self.row_indices[tokens])

    def to(self, device: torch.device) -> Column:
        if self.row_indices is None:
            return TokenColumn(_move_table(self.table, device))
        used_rows, row_indices = np.unique(self.row_indices, return_inverse=True)
        if self.table[:1].nbytes * len(used_rows) > get_gpu_memory_budget(device):
            return self
        return TokenColumn(_move_table(self.table[used_rows], device), row_indices)


@dataclass(frozen=True)
class WordSequenceColumn:
    """A sequence of `values` for each distinct word, laid out as `sequences`. A batch gets its layout too."""

    sequences: Ragged
    values: np.ndarray

    def collate(self, name: str, selection: Selection, batch: HostBatch) -> None:
        words = selection.select_words(batch)
        lengths = self.sequences.lengths[words]
        layout = batch.layouts[name] = selection.build_layout(
            pad_rows(lengths, selection.get_padded_count(len(words)))
        )
        batch.arrays[name] = layout.pad(self.values[expand_ranges(self.sequences.starts[words], lengths)])

    def to(self, device: torch.device) -> Column:
        return self


def _move_table(table: Table, device: torch.device) -> Table:
    """A vector of ids stays on the host: copying its values costs no more than copying indices into it."""
    import torch

    return table if table.ndim == 1 else torch.as_tensor(table).to(device)


def get_gpu_memory_budget(device: torch.device) -> int:
    """Return the bytes that one column may occupy on `device`, which other runs may share."""
    import torch

    return torch.cuda.mem_get_info(device)[0] // 4


@dataclass(frozen=True)
class EncodedDataset:
    """Sentences as arrays. `word_indices` gives each token's index among the dataset's distinct words."""

    sentences: Ragged
    word_indices: np.ndarray
    columns: dict[str, Column]

    def add_columns(self, **columns: Column) -> EncodedDataset:
        """Return a dataset that has `columns` too."""
        return replace(self, columns=self.columns | columns)

    def to(self, device: torch.device) -> EncodedDataset:
        """Return the dataset with its large tables on `device`, for repeated passes."""
        if device.type == "cpu":
            return self
        return replace(self, columns={name: column.to(device) for name, column in self.columns.items()})

    def collate(self, sentence_indices: np.ndarray, *, static_shapes: bool = False) -> HostBatch:
        """Return the batch of the sentences at `sentence_indices`. See `Selection` for `static_shapes`."""
        selection = Selection(self, sentence_indices, static_shapes)
        batch = HostBatch(layouts={"sentences": selection.sentences})
        for name, column in self.columns.items():
            column.collate(name, selection, batch)
        return batch
