"""Triton kernels for the CRF: one program per sentence, with the time loop inside it.

The arguments are those of `crf_cpu`. Scores are fp32 and normalised at each step, which keeps long sentences
accurate. No launch depends on a sentence's length, so a CUDA graph can capture it.
"""
# mypy: allow-untyped-defs

from functools import cached_property
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from ner_core.ops.crf_cpu import HostLattice
from ner_core.ops.ragged import Layout

FORBIDDEN = tl.constexpr(-1e30)  # finite, so that differences of forbidden scores are defined


@triton.jit
def _logsumexp(x, axis: tl.constexpr):
    largest = tl.max(x, axis)
    return largest + tl.log(tl.sum(tl.exp(x - tl.expand_dims(largest, axis)), axis))


@triton.jit
def _load_transitions(transitions, k, K: tl.constexpr):
    mask = (k <= K)[:, None] & (k <= K)[None, :]
    return tl.maximum(tl.load(transitions + k[:, None] * (K + 1) + k[None, :], mask, FORBIDDEN), FORBIDDEN)


@triton.jit
def _run_forward(emissions, table, alphas, start, length, k, K: tl.constexpr, K_PADDED: tl.constexpr):
    """Store the normalised log alpha before each token. Return the last one, and the sum of the scales."""
    alpha = tl.where(k == K, 0.0, FORBIDDEN)
    log_scale = 0.0
    for t in range(length):
        tl.store(alphas + (start + t) * K_PADDED + k, alpha)
        alpha = _logsumexp(alpha[:, None] + table, 0) + tl.load(
            emissions + (start + t) * K + k, k < K, FORBIDDEN
        )
        largest = tl.max(alpha)
        alpha -= largest
        log_scale += largest
    tl.debug_barrier()  # other threads of this program read `alphas`
    return alpha, log_scale


@triton.jit
def _step_backward(emission, table, alpha, beta):
    """Return P(previous tag, this tag) as a matrix, and the normalised log beta of the previous token."""
    suffix = table + (emission + beta)[None, :]
    scores = alpha[:, None] + suffix
    pairs = tl.exp(scores - tl.max(scores))
    beta = _logsumexp(suffix, 1)
    return pairs / tl.sum(pairs), beta - tl.max(beta)


@triton.jit
def nll_kernel(
    emissions, transitions, starts, lengths, tags, alphas, losses, grad_emissions, grad_transitions,
    K: tl.constexpr, K_PADDED: tl.constexpr,
):  # fmt: skip
    sentence, k = tl.program_id(0), tl.arange(0, K_PADDED)
    start, length = tl.load(starts + sentence).to(tl.int32), tl.load(lengths + sentence).to(tl.int32)
    table = _load_transitions(transitions, k, K)
    alpha, loss = _run_forward(emissions, table, alphas, start, length, k, K, K_PADDED)

    boundary = tl.where(k == K, 0.0, FORBIDDEN)
    loss += _logsumexp(_logsumexp(alpha[:, None] + table + boundary[None, :], 0), 0)
    expected_counts, beta = _step_backward(boundary, table, alpha, tl.zeros_like(boundary))
    tag = tl.load(tags + start + length - 1, length > 0, K)
    gold_counts = ((k == tag)[:, None] & (k == K)[None, :]).to(tl.float32)
    for countdown in range(length):
        row = start + length - 1 - countdown
        previous_tag = tl.load(tags + row - 1, row > start, K)
        emission = tl.load(emissions + row * K + k, k < K, FORBIDDEN)
        pairs, beta = _step_backward(emission, table, tl.load(alphas + row * K_PADDED + k), beta)
        tl.store(grad_emissions + row * K + k, tl.sum(pairs, 0) - (k == tag).to(tl.float32), k < K)
        expected_counts += pairs
        gold_counts += ((k == previous_tag)[:, None] & (k == tag)[None, :]).to(tl.float32)
        loss -= tl.load(emissions + row * K + tag)
        tag = previous_tag

    tl.store(losses + sentence, tl.where(length > 0, loss - tl.sum(gold_counts * table), 0.0))
    offsets = (sentence * (K + 1) + k[:, None]) * (K + 1) + k[None, :]
    gradient = tl.where(length > 0, expected_counts - gold_counts, 0.0)
    tl.store(grad_transitions + offsets, gradient, (k <= K)[:, None] & (k <= K)[None, :])


@triton.jit
def viterbi_kernel(
    emissions, transitions, starts, lengths, best_scores, path, K: tl.constexpr, K_PADDED: tl.constexpr
):
    sentence, k = tl.program_id(0), tl.arange(0, K_PADDED)
    start, length = tl.load(starts + sentence).to(tl.int32), tl.load(lengths + sentence).to(tl.int32)
    table = _load_transitions(transitions, k, K)
    best = tl.where(k == K, 0.0, FORBIDDEN)
    for t in range(length):
        best = tl.max(best[:, None] + table, 0) + tl.load(emissions + (start + t) * K + k, k < K, FORBIDDEN)
        best -= tl.max(best)
        tl.store(best_scores + (start + t) * K_PADDED + k, best)
    tl.debug_barrier()  # other threads of this program read `best_scores`
    tag = tl.full((), K, tl.int32)
    for countdown in range(length):
        row = start + length - 1 - countdown
        to_next_tag = tl.sum(tl.where((k == tag)[None, :], table, 0.0), 1)
        tag = tl.argmax(tl.load(best_scores + row * K_PADDED + k) + to_next_tag, 0).to(tl.int32)
        tl.store(path + row, tag)


@triton.jit
def span_probability_kernel(
    emissions, transitions, starts, lengths, path, is_continuation, alphas, probabilities,
    K: tl.constexpr, K_PADDED: tl.constexpr,
):  # fmt: skip
    sentence, k = tl.program_id(0), tl.arange(0, K_PADDED)
    start, length = tl.load(starts + sentence).to(tl.int32), tl.load(lengths + sentence).to(tl.int32)
    table = _load_transitions(transitions, k, K)
    alpha, _ = _run_forward(emissions, table, alphas, start, length, k, K, K_PADDED)

    ends_span = tl.load(is_continuation + k, k < K, 0) == 0
    boundary = tl.where(k == K, 0.0, FORBIDDEN)
    pairs, beta = _step_backward(boundary, table, alpha, tl.zeros_like(boundary))
    next_tag, probability = tl.full((), K, tl.int64), 1.0
    for countdown in range(length):
        row = start + length - 1 - countdown
        tag = tl.load(path + row)
        with_tag = tl.sum(tl.where((k == tag)[:, None], pairs, 0.0), 0)  # P(tag, each next tag)
        given_next = tl.sum(tl.where(k == next_tag, with_tag / tl.maximum(tl.sum(pairs, 0), 1e-30), 0.0))
        is_continued = tl.load(is_continuation + next_tag, next_tag < K, 0) != 0
        probability = tl.where(
            is_continued, probability * given_next, tl.sum(tl.where(ends_span, with_tag, 0.0))
        )
        tl.store(probabilities + row, probability)
        emission = tl.load(emissions + row * K + k, k < K, FORBIDDEN)
        pairs, beta = _step_backward(emission, table, tl.load(alphas + row * K_PADDED + k), beta)
        next_tag = tag


def get_launch_options(tag_count: int) -> dict[str, int]:
    """Return the compile-time arguments of each kernel for `tag_count` tags."""
    padded_count = triton.next_power_of_2(tag_count + 1)
    warp_count = max(padded_count**2 // 512, 1)
    return {"K": tag_count, "K_PADDED": padded_count, "num_warps": warp_count, "num_stages": 1}


def _launch(kernel: Any, emissions: Tensor, transitions: Tensor, layout: Layout, *tensors: Tensor) -> None:
    with torch.cuda.device_of(emissions):
        kernel[(len(layout.starts),)](
            emissions.contiguous(), transitions.contiguous(), layout.starts, layout.lengths, *tensors,
            **get_launch_options(emissions.shape[1]),
        )  # fmt: skip


def _allocate_scores(emissions: Tensor) -> Tensor:
    return emissions.new_empty(len(emissions), get_launch_options(emissions.shape[1])["K_PADDED"])


def compute_nll_and_gradients(
    emissions: Tensor, transitions: Tensor, tags: Tensor, layout: Layout
) -> list[Tensor]:
    """Return the summed NLL of `tags`, and its gradients for `emissions` and `transitions`."""
    losses, grad_emissions = emissions.new_empty(len(layout.starts)), emissions.new_zeros(emissions.shape)
    grad_transitions = emissions.new_empty(len(layout.starts), *transitions.shape)
    outputs = _allocate_scores(emissions), losses, grad_emissions, grad_transitions
    _launch(nll_kernel, emissions, transitions, layout, tags, *outputs)
    return [losses.sum(), grad_emissions, grad_transitions.sum(0)]


class TritonLattice:
    """One batch's `emissions` and `transitions` for `layout`, decoded on the GPU. See `HostLattice`."""

    def __init__(self, emissions: Tensor, transitions: Tensor, layout: Layout) -> None:
        self.emissions, self.transitions, self.layout = emissions, transitions, layout
        self.sentences = layout.to_ragged()

    @cached_property
    def path(self) -> Tensor:
        path = self.layout.starts.new_empty(self.sentences.token_count)
        _launch(
            viterbi_kernel,
            self.emissions,
            self.transitions,
            self.layout,
            _allocate_scores(self.emissions),
            path,
        )
        return path

    def get_host_path(self) -> np.ndarray:
        return self.path.numpy(force=True)

    def compute_span_probabilities(self, is_continuation: np.ndarray, temperature: float) -> np.ndarray:
        probabilities = self.emissions.new_empty(len(self.path))
        flags = torch.as_tensor(is_continuation).to(self.path)
        _launch(
            span_probability_kernel, self.emissions / temperature, self.transitions / temperature,
            self.layout, self.path, flags, _allocate_scores(self.emissions), probabilities,
        )  # fmt: skip
        return probabilities.double().numpy(force=True)

    def find_spans_above_threshold(
        self, threshold: float, temperature: float
    ) -> list[tuple[int, int, int, int, float]]:
        """The number of spans depends on the scores, so this search runs on the CPU."""
        lattice = HostLattice(
            self.emissions.numpy(force=True), self.transitions.numpy(force=True), self.sentences
        )
        return lattice.find_spans_above_threshold(threshold, temperature)
