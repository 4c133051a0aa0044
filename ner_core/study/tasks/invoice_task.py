"""Field extraction on generated invoices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ner_core.data.splits import sample_subset
from ner_core.data.types import Sentence, Span
from ner_core.errors import InputError
from ner_core.inference.predictor import Predictor
from ner_core.invoices import generator
from ner_core.invoices.document import Document
from ner_core.invoices.examples import build_examples, sample_examples, to_filter_example
from ner_core.invoices.extraction import get_values
from ner_core.invoices.extractor import Extractor
from ner_core.invoices.fields import GroundTruth
from ner_core.invoices.scoring import is_correct
from ner_core.invoices.segment_tagger import SegmentTagger
from ner_core.models.base import Model
from ner_core.models.heads import SequenceHead
from ner_core.study.tasks.protocol import Predictions

INVOICES_PER_TEMPLATE = 5


class LabelledInvoice(NamedTuple):
    template_id: int
    document: Document
    ground_truth: GroundTruth
    examples: list[Sentence]  # one per segment


class _FieldOutcome(NamedTuple):
    """The result for one field, on one document or one segment."""

    template_id: int
    field: str
    has_gold: bool
    has_prediction: bool
    is_correct: bool


@dataclass(frozen=True)
class InvoiceTask:
    """Implements `Task`. A fraction counts documents, and the bootstrap resamples templates."""

    fields: tuple[str, ...]  # that are labelled
    invoice_count: int  # in all splits together

    name = "generated"
    test_splits = ("test",)
    substitutions = ("generated invoices",)

    @property
    def negative_fraction(self) -> float:
        """The fraction that training samples of the segments that neither contain nor resemble a field."""
        return 0.04 if len(self.fields) == 1 else 0.3

    def describe(self) -> dict[str, object]:
        return {
            "name": self.name,
            "generator": generator.VERSION,
            "seed": 0,
            "total": self.invoice_count,
            "fields": list(self.fields),
            "negatives": self.negative_fraction,
        }

    def generate_invoices(self, split: str) -> Iterator[generator.Invoice]:
        """Yield the invoices of `split`, with their annotations."""
        return _generate_invoices(split, self.invoice_count)

    def load_invoices(self, split: str) -> list[LabelledInvoice]:
        """Return the invoices of `split`, with their segments as examples. This process caches them."""
        return _load_invoices(split, self.invoice_count)

    def load_examples(
        self, split: str, fraction: float = 100, seed: int = 0, *, sequence_classification: bool = False
    ) -> list[Sentence]:
        invoices = sample_subset(self.load_invoices(split), fraction, seed)
        all_examples = (example for invoice in invoices for example in invoice.examples)
        examples = sample_examples(
            all_examples, self.fields, negative_fraction=self.negative_fraction, seed=seed
        )
        return list(map(to_filter_example, examples)) if sequence_classification else examples

    def load_unlabelled_examples(self, fraction: float, seed: int) -> list[Sentence]:
        raise InputError("`self_training` is not supported for invoices")

    def predict_split(self, model: Model, split: str) -> Predictions:
        """A filter is scored on every segment, and a tagger on each document's normalised values."""
        invoices = self.load_invoices(split)
        if isinstance(model.head, SequenceHead):
            return _encode_outcomes(self._evaluate_filter(model, invoices))
        return _encode_outcomes(self._evaluate_tagger(model, invoices))

    def _evaluate_filter(self, model: Model, invoices: list[LabelledInvoice]) -> Iterator[_FieldOutcome]:
        field = self.fields[0]
        examples = [example for invoice in invoices for example in invoice.examples]
        template_ids = [invoice.template_id for invoice in invoices for _ in invoice.examples]
        predicted = Predictor(model).predict_spans(examples)
        for template_id, example, spans in zip(template_ids, examples, predicted, strict=True):
            has_gold = any(span.label == field for span in example.spans)
            yield _FieldOutcome(template_id, field, has_gold, has_prediction=bool(spans), is_correct=True)

    def _evaluate_tagger(self, model: Model, invoices: list[LabelledInvoice]) -> Iterator[_FieldOutcome]:
        extracted = Extractor(SegmentTagger(model)).extract_fields([invoice.document for invoice in invoices])
        for invoice, values in zip(invoices, map(get_values, extracted), strict=True):
            for field in self.fields:
                yield _FieldOutcome(
                    invoice.template_id,
                    field,
                    has_gold=bool(invoice.ground_truth[field]),
                    has_prediction=values[field] is not None,
                    is_correct=is_correct(field, values[field], invoice.ground_truth),
                )


def _generate_invoices(split: str, invoice_count: int) -> Iterator[generator.Invoice]:
    return generator.invoices(split, invoice_count, layouts=invoice_count // INVOICES_PER_TEMPLATE)


@cache
def _load_invoices(split: str, invoice_count: int) -> list[LabelledInvoice]:
    return [
        LabelledInvoice(
            invoice.template_id,
            invoice.document,
            invoice.ground_truth,
            build_examples(invoice.document, invoice.annotations),
        )
        for invoice in _generate_invoices(split, invoice_count)
    ]


def _encode_outcomes(outcomes: Iterable[_FieldOutcome]) -> Predictions:
    """Encode `outcomes` as spans, which is how a record stores them, with one resampling unit per template.

    Outcome `i` of a template uses index `2 * i` for the gold value or a correct prediction, and `2 * i + 1`
    for an incorrect prediction.
    """
    outcomes_by_template = defaultdict(list)
    for outcome in outcomes:
        outcomes_by_template[outcome.template_id].append(outcome)
    lengths, gold, predicted = [], [], []
    for template_outcomes in outcomes_by_template.values():
        gold_spans, predicted_spans = [], []
        for index, outcome in enumerate(template_outcomes):
            if outcome.has_gold:
                gold_spans.append(Span(2 * index, 2 * index + 1, outcome.field))
            if outcome.has_prediction:
                start = 2 * index if outcome.is_correct else 2 * index + 1
                predicted_spans.append(Span(start, start + 1, outcome.field))
        lengths.append(2 * len(template_outcomes))
        gold.append(gold_spans)
        predicted.append(predicted_spans)
    return Predictions(lengths, gold, predicted)
