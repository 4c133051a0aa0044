import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import classification_report
from sklearn.metrics import f1_score

from ner_core.data.tag_scheme import spans_to_tags, tags_to_spans
from ner_core.metrics import measure_calibration, score_spans, score_tags

TAGS = st.sampled_from(["O", "B-A", "I-A", "B-C", "I-C"])
tag_pairs = st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), max_size=5).map(
    lambda sentences: [*sentences, [("B-A", "B-C")]]
)


def split_sides(sentences):
    return [[[pair[side] for pair in sentence] for sentence in sentences] for side in range(2)]


@given(tag_pairs)
def test_span_scores_equal_seqeval(sentences):
    gold, predicted = split_sides(sentences)
    report = classification_report(gold, predicted, output_dict=True, zero_division=0)
    scores = score_spans(map(tags_to_spans, gold), map(tags_to_spans, predicted))
    assert list(scores.types) == ["A", "C"]
    for label, actual in {"micro avg": scores, **scores.types}.items():
        expected = [report[label][name] for name in ("precision", "recall", "f1-score", "support")]
        assert [actual.precision, actual.recall, actual.f1, actual.support] == pytest.approx(expected)


@given(tag_pairs)
def test_tag_scores_equal_scikit_learn(sentences):
    lengths, sides = (
        list(map(len, sentences)),
        [list(map(tags_to_spans, side)) for side in split_sides(sentences)],
    )
    gold, predicted = (
        [tag for tags in map(spans_to_tags, side, lengths, strict=True) for tag in tags] for side in sides
    )
    labels = sorted({*gold, *predicted} - {"O"})
    expected = [f1_score(gold, predicted, labels=labels, average=average) for average in ("micro", "macro")]
    assert list(score_tags(lengths, *sides)) == pytest.approx(expected)


def test_calibration_error_weights_bins_by_count():
    bins, error = measure_calibration(np.array([0.95, 0.95, 1.0, 0.25]), np.array([True, False, True, False]))
    assert bins[:, 2].tolist() == [1, 3] and error == pytest.approx((0.25 + 3 * 0.3) / 4)
