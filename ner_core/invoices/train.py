"""Training an extractor from ground truth: documents and their true values, without spans."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

from ner_core.data.splits import DatasetSource, split_documents
from ner_core.data.types import Sentence
from ner_core.errors import InputError
from ner_core.invoices.alignment import align_values
from ner_core.invoices.document import Document, FieldAnnotation
from ner_core.invoices.examples import build_examples, generate_examples, sample_examples
from ner_core.invoices.extractor import Extractor
from ner_core.invoices.fields import FIELDS
from ner_core.invoices.ground_truth import LabelledDocument, exclude_test_rows, read_ground_truth
from ner_core.invoices.parsers import infer_locale, parse_value
from ner_core.invoices.segment_tagger import SegmentTagger
from ner_core.invoices.selection import MIN_CONFIDENCE, select_fields
from ner_core.models.base import build_model
from ner_core.models.presets import PRESETS
from ner_core.origin import Origin, get_release
from ner_core.training.checkpoint import delete_checkpoint
from ner_core.training.config import TrainingConfig
from ner_core.training.options import TrainingOptions, train_with_checkpoints
from ner_core.training.progress import logger
from ner_core.training.transfer import TransferConfig, adapt_model

REPLAY_INVOICE_COUNT = 200  # generated invoices that are mixed in, against catastrophic forgetting


def train_extractor(
    data: DatasetSource, dev_data: DatasetSource | None, source: Extractor | None, options: TrainingOptions
) -> Extractor:
    """Train an extractor.

    Args:
        data: A ground-truth CSV.
        dev_data: One to report a score on. By default, documents of `data` are held out.
        source: The extractor to adapt, or None to train from random weights.
        options: The user's settings.
    """
    _check_options(options)
    if not isinstance(data, str | PathLike) or not isinstance(dev_data, str | PathLike | None):
        raise InputError("an invoice model trains on ground-truth CSV files, and not on labelled sentences")
    given_dev = None if dev_data is None else read_ground_truth(dev_data, encoding=options.reader.encoding)
    documents = exclude_test_rows(read_ground_truth(data, encoding=options.reader.encoding))
    train, dev = split_documents(documents, given_dev, options.seed, LabelledDocument.hash_document)
    logger.info("Learning from %d documents; %d others are held out as dev.", len(train), len(dev))
    source_scores = source.evaluate(dev) if source and dev else None
    sentences = _build_training_examples(train, source)

    config = TrainingConfig(
        epochs=min(12, max(2, round(100_000 / len(sentences)))), batch_size=32, learning_rate=0.004,
        min_steps=600, linear_lr_decay=True, use_ema=True, keep_last=True,
    )  # fmt: skip
    if source:
        config = replace(config, epochs=min(config.epochs, 4), learning_rate=0.002, min_steps=200)
        replay_examples = generate_examples("train", REPLAY_INVOICE_COUNT)
        sentences += sample_examples(replay_examples, FIELDS, negative_fraction=0.1, seed=options.seed)
        transfer = TransferConfig(strategy=options.strategy, freeze_first_lstm=True)
        source_model = source.candidate_model.model
        labels = source_model.featurizer.labels
        model = adapt_model(source_model, transfer, sentences, extra_labels=labels, seed=options.seed)
    else:
        model = build_model(PRESETS["character"], sentences, seed=options.seed)
    checkpoint_path = train_with_checkpoints(model, config, sentences, (), options)

    extractor = Extractor(SegmentTagger(model, source.candidate_model.temperature if source else 1.0))
    scores = extractor.evaluate(dev) if dev else None
    if scores:
        comparison = f", where the source model has F1 {100 * source_scores.f1:.1f}" if source_scores else ""
        logger.info("On dev%s:\n%s", comparison, scores)
        if source_scores and scores.f1 < source_scores.f1:
            logger.info("That is no gain. Keep the source model, or add documents.")
    origin = Origin(
        release=get_release(), unit="documents", train_size=len(train), dev_size=len(dev),
        dev_f1=scores.f1 if scores else None, is_adapted=source is not None,
    )  # fmt: skip
    delete_checkpoint(checkpoint_path)
    return replace(extractor, origin=origin)


def _check_options(options: TrainingOptions) -> None:
    for name in ("vectors", "keep_types"):
        if (value := getattr(options, name)) is not None:
            raise InputError(f"`{name}={value!r}` is not supported for invoice training; omit `{name}`")
    if options.preset not in (None, "character"):
        raise InputError(f"`model` must be None or 'character' for invoice training, got {options.preset!r}")
    if options.preset and options.transfer:
        raise InputError(
            "`transfer` needs a source model, and `model='character'` starts from random weights"
        )


def _build_training_examples(rows: Sequence[LabelledDocument], source: Extractor | None) -> list[Sentence]:
    sentences, value_count, missing_count = [], 0, 0
    for row in rows:
        document, ground_truth = row.read_document(), row.ground_truth
        alignment = align_values(document, ground_truth)
        annotations = list(alignment.annotations)
        if source:
            unlabelled_fields = (set(FIELDS) - set(ground_truth)) | set(alignment.missing_fields)
            annotations += _predict_pseudo_labels(source, document, unlabelled_fields)
        sentences += build_examples(document, annotations)
        value_count += sum(1 for values in ground_truth.values() if values)
        missing_count += len(alignment.missing_fields)
        for field in alignment.missing_fields:
            logger.info("%s: %s %s is not on the page", row.path, field, " | ".join(ground_truth[field]))
    if missing_count == value_count:
        raise InputError(
            "no value in the CSV was found in its document; check the paths in the column `document`"
        )
    logger.info("Found %d of %d values.", value_count - missing_count, value_count)
    return sentences


def _predict_pseudo_labels(source: Extractor, document: Document, fields: set[str]) -> list[FieldAnnotation]:
    """Return `source`'s predictions for `fields` in `document`, which would otherwise be trained as `O`."""
    (candidates,) = source.candidate_model.find_candidates([document])
    locale = infer_locale(document.text)
    extracted_fields = select_fields(candidates, locale)
    annotations = []
    for candidate in candidates:
        extracted = extracted_fields[candidate.field]
        if not extracted or candidate.field not in fields:
            continue
        is_selected = (candidate.text, candidate.box) == (extracted.text, extracted.box)
        # A seller may have several IBANs. Any other field has one value, which may occur several times.
        is_consistent = (
            candidate.field == "iban"
            or parse_value(candidate.field, candidate.text, locale).value == extracted.value
        )
        if is_selected or (is_consistent and candidate.confidence >= MIN_CONFIDENCE):
            annotations.append(FieldAnnotation(candidate.field, candidate.offsets))
    return annotations
