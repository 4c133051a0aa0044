"""The element-wise half of an LSTM step, compiled by numba, for fp32 or bf16 buffers.

Gates are [row, gate, unit] in torch's order: input, forget, candidate, output. `ops.forest` defines the nodes
and slots. Each inner loop is kept short so that the compiler vectorises it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload
from numpy import float32 as f32
from numpy import ndarray as Array

from ner_core.ops.forest import Forest
from ner_core.ops.jit import compile_kernel

kernel = compile_kernel("contract")


def load_float32(value: Any) -> Any:
    """Convert a buffer's element to fp32. A bf16 buffer is passed as uint16: the upper half of fp32."""


def cast_for_store(value: Any, buffer: Array) -> Any:
    """Convert an fp32 `value` to the element type of `buffer`."""


@overload(load_float32)
def _overload_load(value):  # type: ignore[no-untyped-def]
    if value == types.uint16:
        return lambda value: np.uint32(np.uint32(value) << 16).view(f32)
    return lambda value: value


@overload(cast_for_store)
def _overload_cast(value, buffer):  # type: ignore[no-untyped-def]
    if buffer.dtype == types.uint16:
        return lambda value, buffer: np.uint16(np.uint32(f32(value).view(np.uint32) + 0x8000) >> 16)
    return lambda value, buffer: value


@intrinsic
def _prefetch_address(_, address):  # type: ignore[no-untyped-def]
    def generate_code(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        read, nearest_cache, data = flag(0), flag(3), flag(1)
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
        builder.call(prefetch, [builder.inttoptr(arguments[0], pointer), read, nearest_cache, data])

    return types.void(address), generate_code


@kernel
def prefetch_row(buffer: Array, row: int, byte_count: int) -> None:
    """Prefetch `byte_count` bytes of `buffer[row]`. A step's rows are too far apart for the hardware."""
    start = np.int64(buffer.ctypes.data) + row * buffer.strides[0]
    for offset in range(0, byte_count, 64):
        _prefetch_address(start + offset)  # type: ignore[call-arg]


@kernel
def tanh(x: f32) -> f32:
    """Accurate to fp32 rounding: Lambert's fraction p/q for tanh(x/2), then the double-angle rule."""
    y = f32(0.5) * (f32(9) if x > 9 else f32(-9) if x < -9 else x)
    s = y * y
    p = y * (f32(135135) + s * (f32(17325) + s * (f32(378) + s)))
    q = f32(135135) + s * (f32(62370) + s * (f32(3150) + s * f32(28)))
    return f32(2) * p * q / (p * p + q * q)


@kernel
def step_forward(
    depth: int, direction: int, forest: Forest, projected: Array, bias: Array, recurrent: Array,
    gates: Array, cells: Array, hidden: Array, output: Array,
) -> None:  # fmt: skip
    """Compute the nodes at `depth`. `recurrent` holds the hidden projection of the previous depth's slots.

    Fills `cells` by node, `hidden` by slot, and `output[row, direction]`. The activations go to `gates` by
    output row, unless that is empty. `gates` may be `projected`, if each node reads its own output row.
    """
    node_offsets, slot_offsets, parents, slots, input_rows, output_rows = forest
    size, end = cells.shape[1], node_offsets[depth + 1]
    a, state = np.empty((4, size), f32), np.empty(size, f32)
    for node in range(node_offsets[depth], end):
        prefetch_row(projected, input_rows[min(node + 1, end - 1)], projected.strides[0])
        parent, slot, input_row, row = parents[node], slots[node], input_rows[node], output_rows[node]
        parent_slot = (
            slots[parent] - slot_offsets[depth - 1] if depth else 0
        )  # `recurrent` is zero at depth 0
        for g in range(4):
            scale = f32(1) if g == 2 else f32(0.5)  # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2
            for j in range(size):
                x = (
                    load_float32(projected[input_row, g, j])
                    + load_float32(recurrent[parent_slot, g, j])
                    + bias[g, j]
                )
                a[g, j] = tanh(scale * x) * scale + (f32(1) - scale)
            if len(gates):
                for j in range(size):
                    gates[row, g, j] = cast_for_store(a[g, j], gates)
        for j in range(size):
            state[j] = a[0, j] * a[2, j]
        if depth:
            for j in range(size):
                state[j] += a[1, j] * cells[parent, j]
        for j in range(size):
            cells[node, j] = state[j]
        for j in range(size):
            state[j] = a[3, j] * tanh(state[j])
        for j in range(size):
            output[row, direction, j] = cast_for_store(state[j], output)
        if slot >= 0:
            for j in range(size):
                hidden[slot, j] = cast_for_store(state[j], hidden)


@kernel
def step_backward(
    depth: int, direction: int, forest: Forest, gates: Array, cells: Array, grad_output: Array,
    grad_hidden: Array, grad_cells: Array, grad_recurrent: Array, grad_bias: Array,
) -> None:  # fmt: skip
    """Replace `gates` at `depth` with their gradient. `grad_hidden` is that of this depth's slots.

    Adds to `grad_bias`, and fills `grad_cells` and `grad_recurrent` at the parents' slots.
    """
    node_offsets, slot_offsets, parents, slots, _, output_rows = forest
    size, end, one = cells.shape[1], node_offsets[depth + 1], f32(1)
    da, sibling_sum = np.empty((4, size), f32), np.zeros((5, size), f32)  # the four gates, and the cell
    dh, dc, previous_cell = np.empty(size, f32), np.empty(size, f32), np.zeros(size, f32)
    for node in range(node_offsets[depth], end):
        next_node = min(node + 1, end - 1)
        prefetch_row(gates, output_rows[next_node], gates.strides[0])
        prefetch_row(grad_output[:, direction], output_rows[next_node], grad_output.strides[1])
        parent, slot, row = parents[node], slots[node], output_rows[node]
        for j in range(size):
            dh[j], dc[j] = load_float32(grad_output[row, direction, j]), 0
        if slot >= 0:
            hidden_row = slot - slot_offsets[depth]
            for j in range(size):
                dh[j] += load_float32(grad_hidden[hidden_row, j])
                dc[j] = grad_cells[slot, j]
        if depth:
            for j in range(size):
                previous_cell[j] = cells[parent, j]
        for j in range(size):
            o, tanh_cell = load_float32(gates[row, 3, j]), tanh(cells[node, j])
            dc[j] += dh[j] * o * (one - tanh_cell * tanh_cell)
            da[3, j] = dh[j] * tanh_cell * o * (one - o)
        for j in range(size):
            i, c = load_float32(gates[row, 0, j]), load_float32(gates[row, 2, j])
            da[0, j] = dc[j] * c * i * (one - i)
            da[2, j] = dc[j] * i * (one - c * c)
        for j in range(size):
            f = load_float32(gates[row, 1, j])
            da[1, j] = dc[j] * previous_cell[j] * f * (one - f)
            sibling_sum[4, j] += dc[j] * f
        for g in range(4):
            for j in range(size):
                grad_bias[g, j] += da[g, j]
                sibling_sum[g, j] += da[g, j]
            for j in range(size):
                gates[row, g, j] = cast_for_store(da[g, j], gates)
        if depth and (node == next_node or parents[next_node] != parent):
            parent_slot = slots[parent]
            for g in range(4):
                for j in range(size):
                    grad_recurrent[parent_slot, g, j] = cast_for_store(sibling_sum[g, j], grad_recurrent)
                    sibling_sum[g, j] = 0
            for j in range(size):
                grad_cells[parent_slot, j] = sibling_sum[4, j]
                sibling_sum[4, j] = 0


@kernel
def sum_by_input_row(forest: Forest, grad_gates: Array, totals: Array) -> None:
    """Add each node's row of `grad_gates` to the row of `totals` that the node read."""
    for node, input_row in enumerate(forest.input_rows):
        row = forest.output_rows[node]
        for j in range(totals.shape[1]):
            totals[input_row, j] += load_float32(grad_gates[row, j])
