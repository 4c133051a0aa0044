"""A Triton kernel for max pooling over ragged sequences, whose launch depends on no length."""
# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from ner_core.ops.ragged import Layout

LAUNCH_OPTIONS = {"BLOCK_T": 32, "BLOCK_D": 32}


@triton.jit
def max_rows_kernel(x, starts, lengths, rows, D: tl.constexpr, BLOCK_T: tl.constexpr, BLOCK_D: tl.constexpr):
    """One program searches BLOCK_D columns of one sequence, BLOCK_T rows at a time."""
    sequence, columns = tl.program_id(0), tl.program_id(1) * BLOCK_D + tl.arange(0, BLOCK_D)
    start, length = tl.load(starts + sequence), tl.load(lengths + sequence).to(tl.int32)
    best_value, best_row = tl.full((BLOCK_D,), -float("inf"), tl.float32), tl.zeros((BLOCK_D,), tl.int64)
    for first in range(0, length, BLOCK_T):
        t = first + tl.arange(0, BLOCK_T)[:, None]
        mask = (t < length) & (columns < D)[None, :]
        values = tl.load(x + (start + t) * D + columns[None, :], mask, -float("inf")).to(tl.float32)
        value = tl.max(values, 0)
        best_row = tl.where(value > best_value, start + first + tl.argmax(values, 0), best_row)
        best_value = tl.maximum(value, best_value)
    tl.store(rows + sequence * D + columns, best_row, columns < D)


def find_max_rows(x: Tensor, layout: Layout) -> Tensor:
    """Return the row of each column's maximum in each sequence: [sequences, D], 0 for an empty sequence."""
    rows = layout.starts.new_empty(len(layout.starts), x.shape[1])
    grid = (len(rows), triton.cdiv(x.shape[1], LAUNCH_OPTIONS["BLOCK_D"]))
    with torch.cuda.device_of(x):
        max_rows_kernel[grid](
            x.contiguous(), layout.starts, layout.lengths, rows, x.shape[1], **LAUNCH_OPTIONS
        )
    return rows
