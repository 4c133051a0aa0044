"""Dynamic programs over a linear chain of K tags, compiled by numba. Memory is linear in tokens times K.

Scores are logarithms, and minus infinity forbids. `transitions[i, j]` scores tag j after tag i. Index K is
the sentence boundary: the last row scores a sentence's first tag, and the last column its last tag.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from ner_core.ops.jit import compile_kernel
from ner_core.ops.ragged import Ragged

kernel = compile_kernel("contract", "reassoc")


class _Workspace(NamedTuple):
    """One sentence's forward pass. Sums use scaled probabilities, or logarithms where those underflow."""

    factors: Array  # [j, i]: exp(transitions[i, j])
    max_factors: Array  # [j]
    log_alphas: Array  # [t, i]
    alphas: Array  # [t, i]: exp(log_alphas), scaled to a maximum of 1 at each t
    log_sums: Array  # [t, j]: log_alphas without the emission at t
    inverse_sums: Array  # [t, j]: 1 / (alphas[t - 1] @ factors[j]), or -1 where logarithms are needed


@kernel
def _allocate_workspace(transitions: Array, lengths: Array) -> _Workspace:
    tag_count = len(transitions) - 1
    factors, max_factors = np.empty((tag_count, tag_count)), np.empty(tag_count)
    for j in range(tag_count):
        factors[j] = np.exp(transitions[:tag_count, j])
        max_factors[j] = factors[j].max()
    shape = (lengths.max(), tag_count)
    return _Workspace(
        factors, max_factors, np.empty(shape), np.empty(shape), np.empty(shape), np.empty(shape)
    )


@kernel
def _logsumexp(scores: Array) -> float:
    shift = max(scores.max(), -1e300)
    return shift + np.log(np.exp(scores - shift).sum())


@kernel
def _run_forward(emissions: Array, transitions: Array, workspace: _Workspace) -> float:
    """Fill `workspace` for one sentence's `emissions`, and return its log partition."""
    factors, max_factors, log_alphas, alphas, log_sums, inverse_sums = workspace
    length, tag_count = emissions.shape
    for j in range(tag_count):
        log_alphas[0, j] = transitions[tag_count, j] + emissions[0, j]
    for t in range(1, length):
        shift = -np.inf
        for i in range(tag_count):
            shift = max(shift, log_alphas[t - 1, i])
        for i in range(tag_count):
            alphas[t - 1, i] = np.exp(log_alphas[t - 1, i] - shift)
        for j in range(tag_count):
            total = 0.0
            for i in range(tag_count):
                total += alphas[t - 1, i] * factors[j, i]
            if 1e-100 < total < 1e100 and max_factors[j] < 1e100:
                log_sums[t, j], inverse_sums[t, j] = shift + np.log(total), 1 / total
            else:
                log_sums[t, j] = _logsumexp(log_alphas[t - 1] + transitions[:tag_count, j])
                inverse_sums[t, j] = -1
            log_alphas[t, j] = log_sums[t, j] + emissions[t, j]
    return _logsumexp(log_alphas[length - 1] + transitions[:tag_count, tag_count])


@kernel
def _get_predecessor_probability(transitions: Array, workspace: _Workspace, t: int, j: int, i: int) -> float:
    """Return P(y[t - 1] = i | y[t] = j)."""
    log_sum = max(workspace.log_sums[t, j], -1e300)
    return np.exp(workspace.log_alphas[t - 1, i] + transitions[i, j] - log_sum)


@kernel
def _compute_marginals(
    emissions: Array, transitions: Array, workspace: _Workspace, marginals: Array, counts: Array
) -> float:
    """Return the log partition, fill `marginals`, and add expected transitions to `counts[j, i]`."""
    factors, _, log_alphas, alphas, _, inverse_sums = workspace
    length, tag_count = emissions.shape
    log_partition = _run_forward(emissions, transitions, workspace)
    marginals[:] = 0
    for j in range(tag_count):
        marginal = np.exp(log_alphas[length - 1, j] + transitions[j, tag_count] - log_partition)
        marginals[length - 1, j] = marginal
        counts[tag_count, j] += marginal
    pairs = np.empty(tag_count)
    for t in range(length - 1, 0, -1):
        for j in range(tag_count):
            marginal = marginals[t, j]
            if inverse_sums[t, j] >= 0:
                weight = marginal * inverse_sums[t, j]
                for i in range(tag_count):
                    pairs[i] = weight * alphas[t - 1, i] * factors[j, i]
            else:
                for i in range(tag_count):
                    pairs[i] = marginal * _get_predecessor_probability(transitions, workspace, t, j, i)
            for i in range(tag_count):
                marginals[t - 1, i] += pairs[i]
                counts[j, i] += pairs[i]
    for j in range(tag_count):
        counts[j, tag_count] += marginals[0, j]
    return log_partition


@kernel
def compute_nll_and_gradients(
    emissions: Array, transitions: Array, starts: Array, lengths: Array, tags: Array
) -> tuple[float, Array, Array]:
    """Return the summed NLL of `tags`, and its gradients for `emissions` and `transitions`.

    A gradient is the expected count minus the gold count.
    """
    boundary = emissions.shape[1]
    workspace = _allocate_workspace(transitions, lengths)
    loss, marginals, counts = 0.0, np.zeros(emissions.shape), np.zeros(transitions.shape)
    for sentence, start in enumerate(starts):
        end = start + lengths[sentence]
        loss += _compute_marginals(emissions[start:end], transitions, workspace, marginals[start:end], counts)
        previous = boundary
        for row in range(start, end):
            tag = tags[row]
            loss -= emissions[row, tag] + transitions[previous, tag]
            marginals[row, tag] -= 1
            counts[tag, previous] -= 1
            previous = tag
        loss -= transitions[previous, boundary]
        counts[boundary, previous] -= 1
    return loss, marginals, counts.T


@kernel
def decode_viterbi(emissions: Array, transitions: Array, starts: Array, lengths: Array) -> Array:
    """Return each token's tag on the best path. Of equal scores, the lower tag wins."""
    tag_count = emissions.shape[1]
    path, best = np.zeros(lengths.sum(), np.int64), np.empty((lengths.max(), tag_count))
    for sentence, start in enumerate(starts):
        length = lengths[sentence]
        for j in range(tag_count):
            best[0, j] = transitions[tag_count, j] + emissions[start, j]
        for t in range(1, length):
            best[t] = -np.inf
            for i in range(tag_count):
                previous_score = best[t - 1, i]
                for j in range(tag_count):
                    best[t, j] = max(best[t, j], previous_score + transitions[i, j])
            for j in range(tag_count):
                best[t, j] += emissions[start + t, j]
        next_tag = tag_count
        for t in range(length - 1, -1, -1):
            tag = 0
            for i in range(tag_count):
                if best[t, i] + transitions[i, next_tag] > best[t, tag] + transitions[tag, next_tag]:
                    tag = i
            path[start + t] = next_tag = tag
    return path


@kernel
def compute_span_probabilities(
    emissions: Array, transitions: Array, starts: Array, lengths: Array, path: Array, is_continuation: Array
) -> Array:
    """Return an array in which the first row of each span of `path` holds that span's probability.

    It is the probability of the span's tags, followed by a tag for which `is_continuation` is false.
    """
    workspace, counts = _allocate_workspace(transitions, lengths), np.zeros(transitions.shape)
    marginals, probabilities = np.empty(workspace.alphas.shape), np.zeros(len(path))
    for sentence, start in enumerate(starts):
        length = lengths[sentence]
        tags = path[start : start + length]
        if not tags.any():
            continue
        _compute_marginals(
            emissions[start : start + length], transitions, workspace, marginals[:length], counts
        )
        probability = marginals[length - 1, tags[length - 1]]
        probabilities[start + length - 1] = probability
        for t in range(length - 1, 0, -1):
            if is_continuation[tags[t]]:
                probability *= _get_predecessor_probability(transitions, workspace, t, tags[t], tags[t - 1])
            elif tags[t - 1]:
                probability = marginals[t - 1, tags[t - 1]]
                for j in np.flatnonzero(is_continuation):
                    given_next = _get_predecessor_probability(transitions, workspace, t, j, tags[t - 1])
                    probability -= marginals[t, j] * given_next
            probabilities[start + t - 1] = probability
    return probabilities


@kernel
def find_spans_above_threshold(
    emissions: Array, transitions: Array, starts: Array, lengths: Array, threshold: float
) -> list[tuple[int, int, int, int, float]]:
    """Return each BIO span whose probability reaches `threshold`: sentence, start, end, label, probability.

    A span is extended backwards from its last token while the remaining probability reaches `threshold`.
    """
    workspace, counts = _allocate_workspace(transitions, lengths), np.zeros(transitions.shape)
    marginals = np.empty(workspace.alphas.shape)
    spans = [(0, 0, 0, 0, 0.0)][:0]  # empty, with a type that numba can infer
    for sentence, start in enumerate(starts):
        length = lengths[sentence]
        _compute_marginals(
            emissions[start : start + length], transitions, workspace, marginals[:length], counts
        )
        for last in range(length):
            for tag in range(1, emissions.shape[1]):
                label = (tag - 1) // 2
                begin_tag, inside_tag = 2 * label + 1, 2 * label + 2
                remaining = marginals[last, tag]
                if remaining < threshold:
                    continue
                if last + 1 < length:
                    given_next = _get_predecessor_probability(
                        transitions, workspace, last + 1, inside_tag, tag
                    )
                    remaining -= marginals[last + 1, inside_tag] * given_next
                if tag == begin_tag:
                    if remaining >= threshold:
                        spans.append((sentence, last, last + 1, label, remaining))
                    continue
                t = last
                while t and remaining >= threshold:
                    begins = _get_predecessor_probability(transitions, workspace, t, inside_tag, begin_tag)
                    if remaining * begins >= threshold:
                        spans.append((sentence, t - 1, last + 1, label, remaining * begins))
                    remaining *= _get_predecessor_probability(
                        transitions, workspace, t, inside_tag, inside_tag
                    )
                    t -= 1
    return spans


class HostLattice:
    """One batch's `emissions` [rows, K] and `transitions` [K + 1, K + 1] for `sentences`, on the CPU."""

    def __init__(self, emissions: Array, transitions: Array, sentences: Ragged) -> None:
        self.emissions = np.ascontiguousarray(emissions, np.float64)
        self.transitions = np.ascontiguousarray(transitions, np.float64)
        self.sentences = sentences

    @cached_property
    def path(self) -> Array:
        """Each token's tag on the best path."""
        return decode_viterbi(*self._get_arguments(1.0))

    def get_host_path(self) -> Array:
        """Return `path` as a numpy array."""
        return self.path

    def compute_span_probabilities(self, is_continuation: Array, temperature: float) -> Array:
        """Run `compute_span_probabilities` on `path`, with all scores divided by `temperature`."""
        return compute_span_probabilities(*self._get_arguments(temperature), self.path, is_continuation)

    def find_spans_above_threshold(
        self, threshold: float, temperature: float
    ) -> list[tuple[int, int, int, int, float]]:
        """Run `find_spans_above_threshold`, with all scores divided by `temperature`."""
        return find_spans_above_threshold(*self._get_arguments(temperature), threshold)

    def _get_arguments(self, temperature: float) -> tuple[Array, Array, Array, Array]:
        emissions, transitions = self.emissions / temperature, self.transitions / temperature
        return emissions, transitions, self.sentences.starts, self.sentences.lengths
