import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score as compute_seqeval_f1
from sklearn.metrics import f1_score as compute_sklearn_f1

from ner_core.data.tag_scheme import spans_to_tags, tags_to_spans
from ner_core.metrics import score_spans, score_tags
from ner_core.study.runs.record import (
    Record,
    decode_predictions,
    encode_predictions,
    get_committed_path,
    list_committed_run_ids,
)
from ner_core.study.tasks.protocol import Predictions

TAGS = st.sampled_from(["O", "O", "B-A", "I-A", "B-B", "I-B"])
SENTENCES_OF_TAG_PAIRS = st.lists(
    st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=6
)


@given(SENTENCES_OF_TAG_PAIRS)
def test_decoded_predictions_reproduce_reference_scores(sentences):
    gold = [tags_to_spans(tag for tag, _ in pairs) for pairs in sentences]
    predicted = [tags_to_spans(tag for _, tag in pairs) for pairs in sentences]
    lengths = list(map(len, sentences))
    decoded = decode_predictions(encode_predictions({"test": Predictions(lengths, gold, predicted)}))["test"]

    gold_tags = list(map(spans_to_tags, gold, lengths, strict=True))
    predicted_tags = list(map(spans_to_tags, predicted, lengths, strict=True))
    expected_f1 = compute_seqeval_f1(gold_tags, predicted_tags, zero_division=0)
    numerator, denominator = decoded.count_matches().sum(0)
    assert score_spans(decoded.gold, decoded.predicted).f1 == pytest.approx(expected_f1)
    assert numerator / max(denominator, 1) == pytest.approx(expected_f1)

    flat_gold = [tag for tags in gold_tags for tag in tags]
    flat_predicted = [tag for tags in predicted_tags for tag in tags]
    if labels := sorted({*flat_gold, *flat_predicted} - {"O"}):
        expected = [
            compute_sklearn_f1(flat_gold, flat_predicted, labels=labels, average=average)
            for average in ("micro", "macro")
        ]
        assert list(score_tags(*decoded)) == pytest.approx(expected)


def test_spans_of_every_committed_record_reproduce_its_score():
    for run_id in list_committed_run_ids():
        record = Record.load(get_committed_path(run_id))
        if "test" in record.scores:
            numerator, denominator = record.get_predictions().count_matches().sum(0)
            assert 100 * numerator / denominator == pytest.approx(record.scores["test"]["f1"], abs=1e-3)
