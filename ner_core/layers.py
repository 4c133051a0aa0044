"""Layers over ragged batches, shared by the features and the model families."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ner_core.ops.lstm import run_bilstm
from ner_core.ops.ragged import Layout
from ner_core.ops.rows import apply_batch_norm, apply_dropout


class Dropout(nn.Dropout):
    """`nn.Dropout` with a faster CPU kernel."""

    def forward(self, x: Tensor) -> Tensor:
        return apply_dropout(x, self.p) if self.training and self.p else x


class Convolution(nn.Linear):
    """`filter_count` filters of width three over `input_size` channels, zero-padded per sequence."""

    def __init__(self, input_size: int, filter_count: int) -> None:
        super().__init__(input_size, 3 * filter_count, bias=False)
        self.filter_bias = nn.Parameter(torch.zeros(filter_count))

    def forward(self, x: Tensor, layout: Layout) -> Tensor:  # type: ignore[override]
        to_next, to_self, to_previous = super().forward(x).float().chunk(3, 1)
        has_next = (layout.remaining > 1)[:, None].float()
        from_previous, from_next = (to_next * has_next).roll(1, 0), to_previous.roll(-1, 0) * has_next
        return to_self + from_previous + from_next + self.filter_bias


class BiLSTMBlock(nn.Module):
    """Optional `batch_norm`, then `dropout`, then a BiLSTM of `hidden_size` units per direction."""

    def __init__(
        self, input_size: int, hidden_size: int, *, dropout: float, batch_norm: bool = False
    ) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(input_size) if batch_norm else None
        self.dropout = Dropout(dropout)
        self.lstm = nn.LSTM(input_size, hidden_size, bidirectional=True)

    def forward(self, x: Tensor, layout: Layout, input_rows: Tensor | None = None) -> Tensor:
        """In evaluation mode, `input_rows` may give each token's row in `x`."""
        if self.norm is not None:
            x = apply_batch_norm(x, layout, self.norm)
        return run_bilstm(self.dropout(x), layout, self.lstm, input_rows)


class FeatureModule(nn.Module):
    """Holds a feature's `layers` as attributes. `function(self, batch)` gives [rows, `output_size`]."""

    def __init__(self, function: Callable[[Any, Any], Tensor], output_size: int, **layers: Any) -> None:
        super().__init__()
        self.function, self.output_size = function, output_size
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, batch: Any) -> Tensor:
        return self.function(self, batch)
