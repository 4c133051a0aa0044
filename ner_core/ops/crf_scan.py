"""The CRF loss in portable tensor operations, with no loop over time steps and no read from the device.

Each token is a matrix that scores its tag j after tag i. The forward algorithm is the product of those
matrices, which is associative, so adjacent pairs are multiplied in parallel: 2,000 tokens take 11 rounds. A
sentence's first matrix also ends the previous sentence, so the batch is one cycle, and the partition function
is a trace.
"""

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ner_core.ops.ragged import Layout
from ner_core.ops.rows import gather_rows

FORBIDDEN_SCORE = -1e4  # in place of minus infinity, whose gradient is not defined
MAX_ELEMENTS = 2**24  # of token matrices in memory at once; a larger batch is processed in chunks


def compute_nll(emissions: Tensor, transitions: Tensor, tags: Tensor, layout: Layout) -> Tensor:
    """Return the negative log-likelihood of `tags`, summed over sentences. See `ops.crf.compute_nll`."""
    dtype, boundary = emissions.dtype, len(transitions) - 1
    emissions, transitions = emissions.double(), transitions.double().clamp_min(FORBIDDEN_SCORE)
    is_token, is_last, is_first = layout.remaining > 0, layout.remaining == 1, layout.remaining.roll(1) <= 1

    def get_transition_scores(source: Tensor, target: Tensor | int) -> Tensor:
        return gather_rows(transitions.reshape(-1, 1), source * (boundary + 1) + target)[:, 0]

    gold_scores = emissions.gather(1, tags[:, None])[:, 0]
    gold_scores = gold_scores + get_transition_scores(tags.roll(1).masked_fill(is_first, boundary), tags)
    gold_scores = gold_scores + get_transition_scores(tags, boundary) * is_last

    chunk_size = max(MAX_ELEMENTS // boundary**2, 1)
    if len(emissions) <= chunk_size:
        cycle = _multiply_tokens(transitions, emissions, is_first, is_token)
    else:
        chunks = zip(*(x.split(chunk_size) for x in (emissions, is_first, is_token)), strict=True)
        products = [
            checkpoint(_multiply_tokens, transitions, *chunk, use_reentrant=False, preserve_rng_state=False)
            for chunk in chunks
        ]
        cycle = _multiply_log_matrices(torch.stack(products))
    return (cycle.diagonal().logsumexp(0) - (gold_scores * is_token).sum()).to(dtype)


def _multiply_tokens(transitions: Tensor, emissions: Tensor, is_first: Tensor, is_token: Tensor) -> Tensor:
    within, between = transitions[:-1, :-1], transitions[:-1, -1:] + transitions[-1:, :-1]
    matrices = torch.where(is_first[:, None, None], between, within) + emissions[:, None]  # [rows, K, K]
    identity = (1 - torch.eye(len(within), dtype=within.dtype, device=within.device)) * FORBIDDEN_SCORE
    return _multiply_log_matrices(torch.where(is_token[:, None, None], matrices, identity))


def _multiply_log_matrices(matrices: Tensor) -> Tensor:
    """Return the ordered product of `matrices`, with all elements as logarithms."""
    while len(matrices) > 1:
        paired_count = len(matrices) // 2 * 2
        left, right = matrices[:paired_count:2], matrices[1:paired_count:2]
        row_maxima, column_maxima = left.detach().amax(2, keepdim=True), right.detach().amax(1, keepdim=True)
        scaled = (left - row_maxima).exp() @ (right - column_maxima).exp()
        products = scaled.clamp_min(1e-300).log() + row_maxima + column_maxima
        matrices = torch.cat([products, matrices[paired_count:]])
    return matrices[0]
