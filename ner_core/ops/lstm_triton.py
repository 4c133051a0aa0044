"""Triton kernels for one bidirectional LSTM layer.

One program runs BLOCK_S sequences in one direction, with the time loop inside it. It reads the lengths on the
device, so no launch depends on them and a CUDA graph can capture it. Gates are in torch's order: input,
forget, candidate, output.
"""
# mypy: allow-untyped-defs

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn
from torch.nn import functional as F

from ner_core import devices
from ner_core.ops.ragged import Layout


@triton.jit
def _tanh(x):
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _load_sequences(starts, lengths, sequence_count, BLOCK_S: tl.constexpr):
    """Return the lengths of this program's sequences, and the rows at which its direction starts."""
    sequence = tl.program_id(0) * BLOCK_S + tl.arange(0, BLOCK_S)
    length = tl.load(lengths + sequence, sequence < sequence_count, 0).to(tl.int32)[:, None]
    start = tl.load(starts + sequence, sequence < sequence_count, 0)[:, None]
    return length, start + tl.program_id(1) * (length - 1)


@triton.jit(do_not_specialize=["sequence_count"])
def forward_kernel(
    gates, weight, cells, output, previous_hidden, starts, lengths, sequence_count,
    H: tl.constexpr, H_PADDED: tl.constexpr, BLOCK_S: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """`gates` [rows, 2, 4, H] holds the input projection on entry, and the activations on exit.

    `weight` is [2, 4H, H]. `cells`, `output` and `previous_hidden` are [rows, 2, H].
    """
    direction = tl.program_id(1)
    length, first_row = _load_sequences(starts, lengths, sequence_count, BLOCK_S)
    stride = 1 - 2 * direction
    k = tl.arange(0, H_PADDED)
    for step in range(tl.max(length)):
        t = step + tl.zeros_like(length)
        slot = 2 * (first_row + t * stride) + direction
        previous_slot = slot - 2 * stride
        hidden_mask = (t < length) & (t > 0) & (k < H)[None, :]
        hidden = tl.load(output + previous_slot * H + k[None, :], hidden_mask, 0.0)
        tl.store(previous_hidden + slot * H + k[None, :], hidden, hidden_mask)
        for first_column in tl.static_range(0, H, BLOCK_N):
            n = (first_column + tl.arange(0, BLOCK_N))[None, :]
            mask, weight_mask = (t < length) & (n < H), (k < H)[:, None] & (n < H)
            x, w = gates + slot * 4 * H + n, weight + (direction * 4 * H + n) * H + k[:, None]
            i = tl.load(x, mask, 0.0) + tl.dot(hidden, tl.load(w, weight_mask, 0.0))
            f = tl.load(x + H, mask, 0.0) + tl.dot(hidden, tl.load(w + H * H, weight_mask, 0.0))
            g = tl.load(x + 2 * H, mask, 0.0) + tl.dot(hidden, tl.load(w + 2 * H * H, weight_mask, 0.0))
            o = tl.load(x + 3 * H, mask, 0.0) + tl.dot(hidden, tl.load(w + 3 * H * H, weight_mask, 0.0))
            i, f, g, o = tl.sigmoid(i), tl.sigmoid(f), _tanh(g), tl.sigmoid(o)
            cell = f * tl.load(cells + previous_slot * H + n, mask & (t > 0), 0.0) + i * g
            tl.store(x, i, mask)
            tl.store(x + H, f, mask)
            tl.store(x + 2 * H, g, mask)
            tl.store(x + 3 * H, o, mask)
            tl.store(cells + slot * H + n, cell, mask)
            tl.store(output + slot * H + n, o * _tanh(cell), mask)
        tl.debug_barrier()  # the next step reads what other threads of this program stored


@triton.jit(do_not_specialize=["sequence_count"])
def backward_kernel(
    grad_output, gates, weight, cells, grad_gates, grad_cells, starts, lengths, sequence_count,
    H: tl.constexpr, H_PADDED: tl.constexpr, BLOCK_S: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Fill `grad_gates`, the gradient of the input projection. `grad_cells` is scratch memory."""
    direction = tl.program_id(1)
    length, first_row = _load_sequences(starts, lengths, sequence_count, BLOCK_S)
    stride = 1 - 2 * direction
    k = tl.arange(0, H_PADDED)
    step_count = tl.max(length)
    for countdown in range(step_count):
        t = step_count - 1 - countdown + tl.zeros_like(length)
        slot = 2 * (first_row + t * stride) + direction
        next_slot, previous_slot = slot + 2 * stride, slot - 2 * stride
        z, next_mask = grad_gates + next_slot * 4 * H + k[None, :], (t + 1 < length) & (k < H)[None, :]
        next_i, next_f = tl.load(z, next_mask, 0.0), tl.load(z + H, next_mask, 0.0)
        next_g, next_o = tl.load(z + 2 * H, next_mask, 0.0), tl.load(z + 3 * H, next_mask, 0.0)
        for first_column in tl.static_range(0, H, BLOCK_N):
            n = (first_column + tl.arange(0, BLOCK_N))[None, :]
            mask, weight_mask = (t < length) & (n < H), (k < H)[:, None] & (n < H)
            x, w = gates + slot * 4 * H + n, weight + (direction * 4 * H + k[:, None]) * H + n
            grad_hidden = tl.load(grad_output + slot * H + n, mask, 0.0).to(tl.float32)
            grad_hidden = tl.dot(next_i, tl.load(w, weight_mask, 0.0), grad_hidden)
            grad_hidden = tl.dot(next_f, tl.load(w + H * H, weight_mask, 0.0), grad_hidden)
            grad_hidden = tl.dot(next_g, tl.load(w + 2 * H * H, weight_mask, 0.0), grad_hidden)
            grad_hidden = tl.dot(next_o, tl.load(w + 3 * H * H, weight_mask, 0.0), grad_hidden)
            i, f = tl.load(x, mask, 0.0).to(tl.float32), tl.load(x + H, mask, 0.0).to(tl.float32)
            g, o = tl.load(x + 2 * H, mask, 0.0).to(tl.float32), tl.load(x + 3 * H, mask, 0.0).to(tl.float32)
            tanh_cell = _tanh(tl.load(cells + slot * H + n, mask, 0.0))
            previous_cell = tl.load(cells + previous_slot * H + n, mask & (t > 0), 0.0)
            grad_cell = tl.load(grad_cells + next_slot * H + n, mask & (t + 1 < length), 0.0)
            grad_cell += grad_hidden * o * (1 - tanh_cell * tanh_cell)
            tl.store(grad_cells + slot * H + n, grad_cell * f, mask)
            y = grad_gates + slot * 4 * H + n
            tl.store(y, grad_cell * g * i * (1 - i), mask)
            tl.store(y + H, grad_cell * previous_cell * f * (1 - f), mask)
            tl.store(y + 2 * H, grad_cell * i * (1 - g * g), mask)
            tl.store(y + 3 * H, grad_hidden * tanh_cell * o * (1 - o), mask)
        tl.debug_barrier()  # the next step reads what other threads of this program stored


def get_launch_options(hidden_size: int) -> dict[str, int]:
    """Return the compile-time arguments of both kernels for `hidden_size` units per direction."""
    padded_size = max(triton.next_power_of_2(hidden_size), 16)  # `tl.dot` needs at least 16 in each dimension
    return {
        "H": hidden_size,
        "H_PADDED": padded_size,
        "BLOCK_S": 16,
        "BLOCK_N": min(padded_size, 64),
        "num_warps": 8,
        "num_stages": 1,  # software pipelining would load a row before the previous step stores it
    }


def _launch(kernel: Any, tensors: tuple[Tensor, ...], layout: Layout, hidden_size: int) -> None:
    options, sequence_count = get_launch_options(hidden_size), len(layout.starts)
    grid = (triton.cdiv(sequence_count, options["BLOCK_S"]), 2)
    with torch.cuda.device_of(tensors[0]):
        kernel[grid](*tensors, layout.starts, layout.lengths, sequence_count, **options)


class _Recurrence(torch.autograd.Function):
    """From `projected` [rows, 8H], which is overwritten, and `weight` [2, 4H, H] to states [rows, 2H]."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, weight: Tensor, layout: Layout) -> Tensor:
        row_count, hidden_size = len(projected), weight.shape[2]
        output, previous_hidden = projected.new_zeros(2, row_count, 2 * hidden_size)
        cells = torch.empty_like(output, dtype=torch.float32)
        _launch(forward_kernel, (projected, weight, cells, output, previous_hidden), layout, hidden_size)
        ctx.layout = layout
        ctx.save_for_backward(projected, weight, cells, previous_hidden)
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        gates, weight, cells, previous_hidden = ctx.saved_tensors
        grad_gates = torch.zeros_like(gates)
        tensors = (grad_output.contiguous(), gates, weight, cells, grad_gates, torch.empty_like(cells))
        _launch(backward_kernel, tensors, ctx.layout, weight.shape[2])
        by_direction = grad_gates.view(len(gates), 2, -1).permute(1, 2, 0)  # [2, 4H, rows]
        return grad_gates, by_direction @ previous_hidden.view(len(gates), 2, -1).transpose(0, 1), None


def run_bilstm(x: Tensor, layout: Layout, lstm: nn.LSTM) -> Tensor:
    """See `ops.lstm.run_bilstm`."""
    dtype = devices.get_compute_dtype(x.device)
    weight_ih, weight_hh, bias_ih, bias_hh = zip(*lstm.all_weights, strict=True)
    # A plain `+` would give both biases one gradient buffer, on which in-place clipping would race.
    bias = torch.cat([*bias_ih, *bias_hh]).view(2, -1).sum(0)
    projected = F.linear(x.to(dtype), torch.cat(weight_ih), bias)
    return _Recurrence.apply(projected, torch.stack(weight_hh).to(dtype), layout)
