"""The filter and the character tagger, and how the study scores them."""

from dataclasses import replace

import pytest
import torch
from support import train_model

from ner_core.inference.predictor import Predictor
from ner_core.invoices.extraction import get_values
from ner_core.invoices.extractor import Extractor
from ner_core.invoices.scoring import score_fields
from ner_core.invoices.segment_tagger import SegmentTagger
from ner_core.invoices.segments import segment as segment_document
from ner_core.metrics import score_spans
from ner_core.models.presets import PRESETS
from ner_core.study.tasks.invoice_task import InvoiceTask
from ner_core.training.config import TrainingConfig
from ner_core.training.trainer import Trainer
from ner_core.training.transfer import TransferConfig, adapt_model

DATE_TASK = InvoiceTask(("invoice_date",), 300)
SHORT_TRAINING = TrainingConfig(epochs=12, batch_size=16, learning_rate=0.01, linear_lr_decay=True)


@pytest.fixture(scope="module")
def models():
    trained_models = {}
    for preset in ("filter", "character"):
        config = replace(PRESETS[preset], hidden_size=24)
        train, dev = (
            DATE_TASK.load_examples(split, sequence_classification=config.sequence_classification)
            for split in ("train", "dev")
        )
        trained_models[preset], _ = train_model(config, train, dev, SHORT_TRAINING)
    return trained_models


@pytest.mark.parametrize(("preset", "min_f1"), [("filter", 0.4), ("character", 0.5)])
def test_model_learns_field(preset, min_f1, models):
    predictions = DATE_TASK.predict_split(models[preset], "test")
    assert score_spans(predictions.gold, predictions.predicted).f1 > min_f1


def test_predictions_preserve_field_f1_and_have_one_unit_per_template(models):
    invoices = DATE_TASK.load_invoices("test")
    extractor = Extractor(SegmentTagger(models["character"]))
    values = map(get_values, extractor.extract_fields([invoice.document for invoice in invoices]))
    expected = score_fields([invoice.ground_truth for invoice in invoices], values).types["invoice_date"]
    predictions = DATE_TASK.predict_split(models["character"], "test")
    assert score_spans(predictions.gold, predictions.predicted).f1 == pytest.approx(expected.f1)
    assert len(predictions.lengths) == len({invoice.template_id for invoice in invoices})


def test_tagger_reads_only_segments_that_pass_filter(models):
    invoices = DATE_TASK.load_invoices("test")[:10]
    segments = [segment for invoice in invoices for segment in segment_document(invoice.document)]
    filter_spans = Predictor(models["filter"]).predict_spans([segment.to_sentence() for segment in segments])
    tagger = SegmentTagger(models["character"], segment_filter=models["filter"])
    tagged_indices = {index for index, _, _ in tagger.find_spans(segments)}
    assert tagged_indices and all(filter_spans[index] for index in tagged_indices)
    assert not all(filter_spans)


@pytest.mark.parametrize("preset", ["filter", "character"])
def test_tl_b_freezes_embedding_and_first_bilstm(preset, models):
    target_task = InvoiceTask(("due_date",), 300)
    examples = target_task.load_examples("train", 10, sequence_classification=preset == "filter")
    model = adapt_model(models[preset], TransferConfig(strategy="tl-b", freeze_first_lstm=True), examples)
    Trainer(model, replace(SHORT_TRAINING, epochs=1)).fit(examples, examples)
    target_weights = model.state_dict()
    for name, source_weight in models[preset].state_dict().items():
        target_weight = target_weights[name]
        if source_weight.dim():  # the target's vocabulary may be larger
            target_weight = target_weight[: len(source_weight)]
        assert torch.equal(target_weight, source_weight) == name.startswith(("representation", "stack.0")), (
            name
        )


def test_positive_examples_of_smaller_fraction_are_subset_of_larger():
    smaller, larger = (
        {example.tokens for example in DATE_TASK.load_examples("train", fraction) if example.spans}
        for fraction in (10, 50)
    )
    assert smaller < larger
