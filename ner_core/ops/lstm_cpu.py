"""One bidirectional LSTM layer on a CPU, where torch has no fused kernel for packed sequences.

Each direction visits a `Forest`. A depth takes one matrix product and one pass of `lstm_cells`.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ner_core import devices
from ner_core.ops import lstm_cells
from ner_core.ops.forest import Forest, build_chains, build_trie
from ner_core.ops.ragged import Ragged, round_up
from ner_core.ops.rows import gather_rows

_reverse_executor: ContextVar[ThreadPoolExecutor | None] = ContextVar("reverse_executor", default=None)


def run_bilstm(x: Tensor, sequences: Ragged, lstm: nn.LSTM, input_rows: np.ndarray | None) -> Tensor:
    """See `ops.lstm.run_bilstm`."""
    forests = [build_chains(sequences, input_rows, reverse=reverse) for reverse in (False, True)]
    return _run_forests(x, forests, sequences.padded_count, lstm).flatten(1)


def compute_final_states(embeddings: Tensor, ids: np.ndarray, sequences: Ragged, lstm: nn.LSTM) -> Tensor:
    """See `ops.lstm.compute_final_states`."""
    forests, last_nodes = zip(
        *(build_trie(sequences, ids, reverse=reverse) for reverse in (False, True)), strict=True
    )
    states = _run_forests(embeddings, list(forests), max(len(forest.parents) for forest in forests), lstm)
    rows = torch.from_numpy(2 * np.stack(last_nodes, 1) + np.arange(2))
    return gather_rows(states.flatten(0, 1), rows).flatten(1)


@contextmanager
def use_direction_threads() -> Iterator[None]:
    """Run the two directions in parallel, each on half of torch's threads.

    That also parallelises the element-wise kernels, and synchronises once per layer instead of per product.
    """
    thread_count = torch.get_num_threads()
    if thread_count < 2:
        yield
        return

    def initialize_thread() -> None:
        torch.set_num_threads(thread_count // 2)
        torch.set_grad_enabled(False)
        torch.set_flush_denormal(True)

    torch.set_num_threads(thread_count // 2)
    try:
        with ThreadPoolExecutor(1, initializer=initialize_thread) as executor:
            token = _reverse_executor.set(executor)
            try:
                yield
            finally:
                _reverse_executor.reset(token)
    finally:
        torch.set_num_threads(thread_count)


def _map_directions[T](function: Callable[[int], T]) -> tuple[T, T]:
    if (executor := _reverse_executor.get()) is None:
        return function(0), function(1)
    reverse = executor.submit(function, 1)
    return function(0), reverse.result()


def _run_forests(x: Tensor, forests: list[Forest], row_count: int, lstm: nn.LSTM) -> Tensor:
    weight_ih, weight_hh, bias_ih, bias_hh = zip(*lstm.all_weights, strict=True)
    # Autograd gives both biases one gradient buffer, so gradient clipping scales it twice. The committed
    # records were trained so: separating the buffers requires new training versions.
    bias = torch.stack(bias_ih) + torch.stack(bias_hh)
    x = x.to(devices.get_compute_dtype(x.device))
    return _BiLSTM.apply(forests, row_count, torch.is_grad_enabled(), x, bias, *weight_ih, *weight_hh)


def _view_array(x: Tensor, *shape: int) -> np.ndarray:
    """Return `x`'s memory as an array of `shape`. numpy has no bf16, so that is viewed as uint16."""
    raw = x.view(torch.uint16) if x.dtype == torch.bfloat16 else x
    return raw.detach().numpy().reshape(shape or x.shape)


def _count_product_rows(row_count: int, dtype: torch.dtype) -> int:
    """Only bf16 products compile a kernel for each shape, so only their rows are padded."""
    return round_up(row_count, 8) if dtype == torch.bfloat16 else row_count


def _allocate_slots(like: Tensor, forest: Forest, width: int) -> Tensor:
    """Return a row per slot, then enough zero rows to pad any product."""
    slot_count = int(forest.slot_offsets[-1])
    buffer = like.new_empty(_count_product_rows(slot_count + slot_count // 8 + 8, like.dtype), width)
    buffer[slot_count if like.dtype != torch.bfloat16 else 0 :] = 0
    return buffer


def _allocate_step(like: Tensor, forest: Forest, width: int) -> Tensor:
    """Return zero rows for the slots of any one depth."""
    return like.new_zeros(_count_product_rows(int(np.diff(forest.slot_offsets).max()) + 1, like.dtype), width)


def _multiply_slots(operand: Tensor, start: int, end: int, weight: Tensor, result: Tensor) -> None:
    if end > start:
        row_count = _count_product_rows(end - start, operand.dtype)
        torch.mm(operand[start : start + row_count], weight, out=result[:row_count])


class _Activations(NamedTuple):
    """What the backward pass of one direction needs."""

    weight_ih: Tensor  # [4H, D]
    weight_hh: Tensor  # [4H, H]
    gates: Tensor  # [rows, 4H]
    cells: Tensor  # [nodes, H]
    hidden: Tensor  # [slots, H]


class _Gradients(NamedTuple):
    x: Tensor | None
    bias: Tensor
    weight_ih: Tensor
    weight_hh: Tensor


def _reads_own_rows(forest: Forest) -> bool:
    return forest.input_rows is forest.output_rows


def _trim_padding(x: Tensor, forest: Forest) -> Tensor:
    return x[: len(forest.parents)] if _reads_own_rows(forest) and x.dtype != torch.bfloat16 else x


def _run_forward(
    direction: int, forest: Forest, x: Tensor, bias: Tensor, weight_ih: Tensor, weight_hh: Tensor,
    output: Tensor, is_training: bool,
) -> _Activations:  # fmt: skip
    weight_ih, weight_hh, size = weight_ih.to(x.dtype), weight_hh.to(x.dtype), weight_hh.shape[1]
    projected = _trim_padding(x, forest) @ weight_ih.T
    if not is_training:
        gates = x.new_empty(0, 4 * size)
    elif _reads_own_rows(forest):
        gates = projected
    else:
        gates = x.new_empty(len(output), 4 * size)
    cells, hidden = torch.empty(len(forest.parents), size), _allocate_slots(x, forest, size)
    recurrent, transposed = _allocate_step(x, forest, 4 * size), weight_hh.T.contiguous()
    inputs = (
        _view_array(projected, -1, 4, size),
        _view_array(bias, 4, size),
        _view_array(recurrent, -1, 4, size),
    )
    outputs = _view_array(gates, len(gates), 4, size), *map(_view_array, (cells, hidden, output))
    for depth, (start, end) in enumerate(pairwise(forest.slot_offsets.tolist())):
        lstm_cells.step_forward(depth, direction, forest, *inputs, *outputs)
        _multiply_slots(hidden, start, end, transposed, recurrent)
    return _Activations(weight_ih, weight_hh, gates, cells, hidden)


def _run_backward(
    direction: int, forest: Forest, x: Tensor, saved: _Activations, grad_output: Tensor, needs_grad_x: bool
) -> _Gradients:
    size, slot_count = saved.cells.shape[1], int(forest.slot_offsets[-1])
    grad_hidden, grad_recurrent = _allocate_step(x, forest, size), _allocate_slots(x, forest, 4 * size)
    grad_cells, grad_bias = torch.empty(slot_count, size), torch.zeros(4, size)
    inputs = _view_array(saved.gates, -1, 4, size), *map(_view_array, (saved.cells, grad_output, grad_hidden))
    outputs = _view_array(grad_cells), _view_array(grad_recurrent, -1, 4, size), _view_array(grad_bias)
    for depth, (start, end) in reversed(list(enumerate(pairwise(forest.slot_offsets.tolist())))):
        _multiply_slots(grad_recurrent, start, end, saved.weight_hh, grad_hidden)
        lstm_cells.step_backward(depth, direction, forest, *inputs, *outputs)

    if _reads_own_rows(forest):
        grad_projected = saved.gates
        grad_projected[len(forest.parents) :] = 0
    else:
        totals = torch.zeros(len(x), 4 * size)
        lstm_cells.sum_by_input_row(forest, _view_array(saved.gates), totals.numpy())
        grad_projected = totals.to(x.dtype)
    row_count = _count_product_rows(slot_count, x.dtype)
    return _Gradients(
        x=grad_projected @ saved.weight_ih if needs_grad_x else None,
        bias=grad_bias.flatten(),
        weight_ih=grad_projected.T @ _trim_padding(x, forest),
        weight_hh=grad_recurrent[:row_count].T @ saved.hidden[:row_count],
    )


class _BiLSTM(torch.autograd.Function):
    """From `x`, the summed `bias` [2, 4H] and both directions' weights to states [`row_count`, 2, H]."""

    @staticmethod
    def forward(
        ctx: Any,
        forests: list[Forest],
        row_count: int,
        is_training: bool,
        x: Tensor,
        bias: Tensor,
        *weights: Tensor,
    ) -> Tensor:
        output = x.new_empty(row_count, 2, weights[2].shape[1])
        output[min(len(forest.parents) for forest in forests) :] = 0
        forward, reverse = _map_directions(
            lambda d: _run_forward(d, forests[d], x, bias[d], weights[d], weights[2 + d], output, is_training)
        )
        ctx.forests = forests
        ctx.save_for_backward(x, *forward, *reverse)
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        x, *tensors = ctx.saved_tensors
        saved = _Activations(*tensors[: len(tensors) // 2]), _Activations(*tensors[len(tensors) // 2 :])
        # The gates' gradient overwrites them, to save memory bandwidth. A second backward pass raises an
        # error.
        torch.autograd.graph.increment_version(saved[0].gates)
        grad_output, needs_grad_x = grad_output.contiguous(), ctx.needs_input_grad[3]
        forward, reverse = _map_directions(
            lambda d: _run_backward(d, ctx.forests[d], x, saved[d], grad_output, needs_grad_x)
        )
        grad_x = None
        if forward.x is not None and reverse.x is not None:
            grad_x = torch.empty_like(x)
            torch.add(forward.x, reverse.x, out=grad_x[: len(forward.x)])
            grad_x[len(forward.x) :] = 0
        grad_weights = forward.weight_ih, reverse.weight_ih, forward.weight_hh, reverse.weight_hh
        return None, None, None, grad_x, torch.stack([forward.bias, reverse.bias]), *grad_weights
