"""95% confidence intervals for the effect of a claim, and the one function that decides its verdict."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from ner_core.metrics import compute_f1

RESAMPLE_COUNT = 1000
MIN_SEED_COUNT = 3

Verdict = Literal[
    "holds", "holds, smaller", "inconclusive", "not supported", "reversed", "too few runs", "not run"
]


class Interval(NamedTuple):
    effect: float
    low: float
    high: float


class ContrastTerm(NamedTuple):
    weight: float
    counts: np.ndarray  # [seeds, units, 2]; see `Condition.count_matches`


def compute_contrast_interval(terms: Sequence[ContrastTerm]) -> Interval:
    """Return the weighted sum of the mean F1 of `terms`, with an interval over seeds and test sets.

    The bootstrap is paired: every term is scored on the same resampled units.
    """
    multiplicities = _draw_resamples(terms[0].counts.shape[1])
    seed_samples = [term.weight * _compute_f1_percent(term.counts.sum(1)) for term in terms]
    resampled_effects = sum(
        term.weight * _compute_f1_percent(multiplicities @ term.counts).mean(0) for term in terms
    )
    return compute_welch_interval(seed_samples, float(np.var(resampled_effects, ddof=1)))


def compute_welch_interval(samples: Sequence[np.ndarray], known_variance: float = 0.0) -> Interval:
    """Return the sum of the means of the independent `samples`, whose variance `known_variance` increases.

    The degrees of freedom are Welch-Satterthwaite's. The bounds are NaN if a sample has only one value.
    """
    effect = float(sum(sample.mean() for sample in samples))
    if min(map(len, samples)) < 2:
        return Interval(effect, np.nan, np.nan)
    mean_variances = [sample.var(ddof=1) / len(sample) for sample in samples]
    total_variance = sum(mean_variances) + known_variance
    denominator = sum(
        variance**2 / (len(sample) - 1) for variance, sample in zip(mean_variances, samples, strict=True)
    )
    degrees_of_freedom = total_variance**2 / denominator if denominator else np.inf
    half_width = float(stats.t.ppf(0.975, degrees_of_freedom) * np.sqrt(total_variance))
    return Interval(effect, effect - half_width, effect + half_width)


def verdict(
    interval: Interval,
    seed_count: int,
    *,
    gain: float | None = None,
    margin: tuple[float, float] | None = None,
) -> Verdict:
    """Judge a claim by its `interval`, which was computed from `seed_count` seeds. Notebook 00 has the key.

    With `margin`, the claim is that the effect lies between those bounds. Otherwise it is that the effect
    is positive, and as large as `gain` if that is given.
    """
    if seed_count == 0:
        return "not run"
    if seed_count < MIN_SEED_COUNT:
        return "too few runs"
    if margin is not None:
        min_effect, max_effect = margin
        if min_effect <= interval.low and interval.high <= max_effect:
            return "holds"
        is_disjoint = interval.high < min_effect or max_effect < interval.low
        return "not supported" if is_disjoint else "inconclusive"
    reaches_gain = gain is None or interval.high >= gain
    if interval.low > 0:
        return "holds" if reaches_gain else "holds, smaller"
    if interval.high < 0:
        return "reversed"
    return "inconclusive" if reaches_gain else "not supported"


def _compute_f1_percent(counts: np.ndarray) -> np.ndarray:
    return 100 * compute_f1(counts[..., 0] / 2, counts[..., 1])


@lru_cache(maxsize=4)
def _draw_resamples(unit_count: int) -> np.ndarray:
    """Return how often each resample contains each unit, [RESAMPLE_COUNT, unit_count]."""
    indices = np.random.default_rng(0).integers(unit_count, size=(RESAMPLE_COUNT, unit_count))
    return np.array([np.bincount(row, minlength=unit_count) for row in indices], float)
