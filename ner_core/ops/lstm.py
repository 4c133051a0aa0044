"""One bidirectional LSTM layer over ragged sequences (TL Eq. 1 to 3), on each backend."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence
from torch.utils.checkpoint import checkpoint

from ner_core import devices
from ner_core.ops import lstm_cpu
from ner_core.ops.ragged import Layout, Ragged
from ner_core.ops.rows import gather_rows, to_device

MAX_ROWS = 2**15  # `compute_final_states` stores the activations of at most so many rows on a CPU


def run_bilstm(x: Tensor, layout: Layout, lstm: nn.LSTM, input_rows: Tensor | None = None) -> Tensor:
    """Run the bidirectional `lstm` on `x` [rows, D]. Return [rows, 2H], with zeros in the padding rows.

    With `input_rows`, the input is `x[input_rows]`, and a CPU projects each row of `x` only once.
    """
    backend = devices.get_backend(x.device)
    if backend == "numba":
        return lstm_cpu.run_bilstm(
            x, layout.to_ragged(), lstm, None if input_rows is None else input_rows.numpy()
        )
    if input_rows is not None:
        x = gather_rows(x, input_rows)
    if backend == "triton":
        from ner_core.ops import lstm_triton

        return lstm_triton.run_bilstm(x, layout, lstm)
    return _run_packed(x, layout.to_ragged(), lstm)


def compute_final_states(embeddings: Tensor, ids: Tensor, layout: Layout, lstm: nn.LSTM) -> Tensor:
    """Run `lstm` on `embeddings[ids]`, and return each direction's last state: [sequences, 2H].

    An empty sequence gets an arbitrary state.
    """
    if devices.get_backend(ids.device) != "numba":
        states, starts = run_bilstm(embeddings, layout, lstm, ids), layout.starts
        rows = torch.stack([2 * (starts + layout.lengths - 1), 2 * starts + 1], 1).clamp(
            0, 2 * len(states) - 1
        )
        return gather_rows(states.view(2 * len(states), -1), rows).flatten(1)

    sequences = layout.to_ragged()
    if sequences.token_count <= MAX_ROWS:
        return lstm_cpu.compute_final_states(embeddings, ids.numpy(), sequences, lstm)
    chunk_ids = np.minimum(sequences.starts, sequences.starts[sequences.lengths > 0][-1]) // MAX_ROWS
    chunks = []
    for indices in np.split(np.arange(len(sequences)), np.flatnonzero(np.diff(chunk_ids)) + 1):
        arguments = (
            embeddings,
            ids.numpy()[sequences.get_rows(indices)],
            Ragged(sequences.lengths[indices]),
            lstm,
        )
        if torch.is_grad_enabled():
            chunks.append(checkpoint(lstm_cpu.compute_final_states, *arguments, use_reentrant=False))
        else:
            chunks.append(lstm_cpu.compute_final_states(*arguments))
    return torch.cat(chunks)


def _run_packed(x: Tensor, ragged: Ragged, lstm: nn.LSTM) -> Tensor:
    """The portable reference: `nn.LSTM` on a packed sequence."""
    starts = ragged.starts[ragged.longest_first]
    time_major = np.concatenate([starts[:count] + step for step, count in enumerate(ragged.batch_sizes)])
    inputs = gather_rows(x, to_device(time_major, x.device)).float()
    with torch.autocast("cuda", enabled=False):  # autocast may give cuDNN fp16, in which gradients underflow
        output, _ = lstm(PackedSequence(inputs, torch.tensor(ragged.batch_sizes)))
    states = gather_rows(output.data, to_device(np.argsort(time_major), x.device))
    return F.pad(states, (0, 0, 0, len(x) - ragged.token_count))
