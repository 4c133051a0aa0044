import numpy as np
import pytest
from scipy import stats

from ner_core.study.reporting.statistics import (
    ContrastTerm,
    Interval,
    compute_contrast_interval,
    compute_welch_interval,
    verdict,
)


def make_counts(is_correct):
    """Return the match counts for one gold and one predicted entity per sentence."""
    return np.stack([2 * is_correct, np.full(is_correct.shape, 2)], -1)


def test_welch_interval_equals_scipy():
    first, second = np.array([90.1, 90.6, 89.8]), np.array([89.0, 89.9, 88.1, 89.2])
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    actual = compute_welch_interval([first, -second])
    assert (actual.low, actual.high) == pytest.approx((expected.low, expected.high))


def test_contrast_interval_has_nominal_coverage():
    random, trial_count, covered_count = np.random.default_rng(0), 150, 0
    for _ in range(trial_count):
        base_accuracies = random.uniform(0.6, 0.9, 200)  # of the sentences, which both systems share
        terms = []
        for weight, accuracy_gain in ((1, 0.05), (-1, 0)):
            thresholds, seed_noise = random.random(200), random.normal(0, 0.01, (3, 1))
            is_correct = thresholds < base_accuracies + accuracy_gain + seed_noise
            terms.append(ContrastTerm(weight, make_counts(is_correct)))
        interval = compute_contrast_interval(terms)
        covered_count += interval.low <= 5 <= interval.high
    assert 0.9 <= covered_count / trial_count < 1


def test_bootstrap_is_paired():
    counts = make_counts(np.random.default_rng(0).integers(2, size=(1, 50)).repeat(3, 0))
    interval = compute_contrast_interval([ContrastTerm(1, counts), ContrastTerm(-1, counts)])
    assert interval == pytest.approx((0, 0, 0), abs=1e-9)


@pytest.mark.parametrize(
    ("low", "high", "options", "expected"),
    [
        (0.5, 2.5, {"gain": 2}, "holds"),
        (2.5, 3.5, {"gain": 2}, "holds"),
        (0.5, 1.5, {"gain": 2}, "holds, smaller"),
        (-0.5, 1.5, {"gain": 2}, "not supported"),
        (-1.5, -0.5, {"gain": 2}, "reversed"),
        (-0.5, 2.5, {"gain": 2}, "inconclusive"),
        (-0.5, 0.5, {}, "inconclusive"),
        (-0.4, 0.4, {"margin": (-0.5, 0.5)}, "holds"),
        (0.6, 0.9, {"margin": (-0.5, 0.5)}, "not supported"),
        (0.4, 0.9, {"margin": (-0.5, 0.5)}, "inconclusive"),
    ],
)
def test_verdict_depends_on_interval_and_seed_count(low, high, options, expected):
    interval = Interval((low + high) / 2, low, high)
    actual = [verdict(interval, seed_count, **options) for seed_count in (3, 2, 0)]
    assert actual == [expected, "too few runs", "not run"]
