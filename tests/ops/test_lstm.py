"""The BiLSTM on each backend, against `nn.LSTM`."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TRITON_DEVICE, get_relative_error, make_layout, requires_cuda, use_backend
from torch import nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from ner_core.ops import lstm as lstm_ops
from ner_core.ops import lstm_cells
from ner_core.ops.ragged import round_up

MODES = ["rows", "indexed", "final states"]


def pair_with_reference(backend, lengths, input_size, hidden_size, *, scale=1.0, bf16=False, mode="rows"):
    """Return (actual, expected) for the output and for each gradient. `lengths` may end in zeros.

    In the modes "indexed" and "final states", the sequences repeat the three rows of a table.
    """
    torch.manual_seed(0)
    device, token_count = TRITON_DEVICE if backend == "triton" else "cpu", sum(lengths)
    reference, row_count = nn.LSTM(input_size, hidden_size, bidirectional=True), round_up(token_count)
    lstm, final_states = copy.deepcopy(reference).to(device), mode == "final states"
    x = (scale * torch.randn(row_count if mode == "rows" else 3, input_size)).requires_grad_()
    ids = torch.arange(row_count) if mode == "rows" else torch.randint(3, (row_count,))
    sequences = [sequence for sequence in x[ids[:token_count]].split(lengths) if len(sequence)]
    packed_output, (last_hidden, _) = reference(pack_sequence(sequences, enforce_sorted=False))
    expected = torch.cat(list(last_hidden), 1) if final_states else torch.cat(unpack_sequence(packed_output))

    layout, ids = make_layout(lengths, row_count, device), ids.to(device)
    with use_backend(backend), torch.autocast(device, torch.bfloat16, bf16):
        if final_states:
            actual = lstm_ops.compute_final_states(x.to(device), ids, layout, lstm)
        else:
            actual = lstm_ops.run_bilstm(x.to(device), layout, lstm, ids if mode == "indexed" else None)
    actual = actual[: len(expected)].float().cpu()
    grad_output, results = torch.randn_like(expected), []
    for output, module in ((actual, lstm), (expected, reference)):
        x.grad = None
        output.backward(grad_output)
        results.append([output, x.grad, *(parameter.grad.cpu() for parameter in module.parameters())])
    if backend == "triton":
        assert lstm.bias_ih_l0.grad.data_ptr() != lstm.bias_hh_l0.grad.data_ptr()
    return zip(*results, strict=True)


@pytest.mark.parametrize("backend", ["numba", "torch"])
@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=40),
    st.integers(1, 9),
    st.integers(1, 40),
    st.sampled_from(MODES),
)
def test_bilstm_equals_nn_lstm(backend, lengths, input_size, hidden_size, mode):
    for actual, expected in pair_with_reference(backend, [*lengths, 0], input_size, hidden_size, mode=mode):
        torch.testing.assert_close(actual, expected, atol=5e-5, rtol=1e-4)


@given(st.lists(st.integers(1, 12), min_size=8, max_size=40))
def test_final_states_in_chunks_equal_nn_lstm(lengths):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lstm_ops, "MAX_ROWS", 16)
        for actual, expected in pair_with_reference("numba", [*lengths, 0, 0], 3, 5, mode="final states"):
            torch.testing.assert_close(actual, expected, atol=5e-5, rtol=1e-4)


@pytest.mark.triton
@pytest.mark.parametrize(("hidden_size", "mode"), [(6, "indexed"), (32, "final states"), (72, "rows")])
def test_triton_equals_nn_lstm(hidden_size, mode):
    tolerance = 1e-5 if TRITON_DEVICE == "cpu" else 5e-3  # a GPU multiplies fp32 as TF32
    lengths = [3, 1, 7, 2, *[2] * 14, 0, 0]
    for actual, expected in pair_with_reference("triton", lengths, 5, hidden_size, mode=mode):
        assert get_relative_error(actual, expected) < tolerance


@requires_cuda
@pytest.mark.parametrize("hidden_size", [128, 200])
def test_triton_in_bf16_is_close_to_nn_lstm(hidden_size):
    lengths = [*np.random.default_rng(0).integers(1, 120, 70).tolist(), 0]
    for actual, expected in pair_with_reference("triton", lengths, 50, hidden_size, bf16=True):
        assert get_relative_error(actual, expected) < 0.02


def test_numba_equals_nn_lstm_with_saturated_gates_and_long_sequence():
    for actual, expected in pair_with_reference("numba", [700, 1, 3], 6, 8, scale=30):
        assert get_relative_error(actual, expected) < 1e-4


@pytest.mark.parametrize("mode", MODES)
def test_numba_in_bf16_is_close_to_nn_lstm(mode):
    for actual, expected in pair_with_reference("numba", [*range(1, 30), 9, 9], 20, 32, bf16=True, mode=mode):
        assert get_relative_error(actual, expected) < 0.02


def test_tanh_is_accurate_to_rounding():
    points = np.concatenate([np.linspace(-12, 12, 4001), [-1e30, 1e30, 1e-20]]).astype(np.float32)
    np.testing.assert_allclose([lstm_cells.tanh(x) for x in points], np.tanh(points), atol=4e-7)
    assert np.isnan(lstm_cells.tanh(np.float32("nan")))
