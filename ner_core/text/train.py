"""Training a tagger, with defaults chosen by the amount of data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from ner_core.data.splits import DatasetSource, load_training_data, split_train_dev
from ner_core.data.tokens import Splitter
from ner_core.data.types import Sentence
from ner_core.errors import InputError
from ner_core.features import pretrained
from ner_core.inference.calibration import fit_temperature
from ner_core.metrics import Scores, score_spans
from ner_core.models.base import Model, build_model
from ner_core.models.presets import PRESETS
from ner_core.origin import Origin, get_release
from ner_core.text.tagger import Tagger
from ner_core.training.checkpoint import delete_checkpoint
from ner_core.training.config import TrainingConfig
from ner_core.training.options import TrainingOptions, train_with_checkpoints
from ner_core.training.progress import logger
from ner_core.training.pseudo_labels import add_pseudo_labels
from ner_core.training.transfer import Strategy, TransferConfig, adapt_model

MIN_DEV_ENTITIES = 300  # with fewer, the best epoch on dev is mostly noise, so the last is kept
MAX_LABELS = 100  # the CRF's time is quadratic in their number
TEXT_PRESETS = [name for name in PRESETS if name not in ("character", "filter")]


def train_tagger(
    data: DatasetSource, dev_data: DatasetSource | None, source: Tagger | None, options: TrainingOptions
) -> Tagger:
    """Train on `data` under `options`: from random weights, or by adapting `source`. See `ner_core.train`."""
    sentences, given_dev = load_training_data(data, dev_data, options.reader)
    logger.info("Read %s.", _summarize_sentences(sentences))
    labels = _check_labels(sentences)
    train, dev = split_train_dev(sentences, given_dev, options.seed)
    logger.info("%s: %s.", "Dev" if given_dev else "Held out as dev", _summarize_sentences(dev))
    if given_dev and len(train) < len(sentences):
        logger.info(
            "Left out %s training sentences that are also in dev.", f"{len(sentences) - len(train):,}"
        )

    kept_labels = _select_kept_labels(source, labels, options.keep_types)
    selection_dev = dev
    if source is None:
        model = _build_from_preset(train, options)
    else:
        if kept_labels:  # without pseudo-labels, those entities would be trained as O
            train, selection_dev = (
                add_pseudo_labels(split, source.model, kept_labels) for split in (train, dev)
            )
        model = _adapt_source(source, train, labels, kept_labels, options)

    config = _choose_training_config(
        len(train), _count_labels(dev).total(), options.strategy if source else None
    )
    checkpoint_path = train_with_checkpoints(model, config, train, selection_dev, options)
    tagger = Tagger(model, Splitter.learn(sentences), fit_temperature(model, selection_dev))
    scores = _score_without_labels(tagger, dev, kept_labels)
    caveat = (
        "too small to choose an epoch by, so take it as rough"
        if config.keep_last
        else "which chose the epoch"
    )
    logger.info("On dev, %s:\n%s", caveat, scores)
    origin = Origin(
        release=get_release(), unit="sentences", train_size=len(train), dev_size=len(dev),
        dev_f1=scores.f1, is_adapted=source is not None,
    )  # fmt: skip
    delete_checkpoint(checkpoint_path)
    return replace(tagger, origin=origin)


def _count_labels(sentences: Sequence[Sentence]) -> Counter[str]:
    return Counter(span.label for sentence in sentences for span in sentence.spans)


def _summarize_sentences(sentences: Sequence[Sentence]) -> str:
    label_counts = ", ".join(
        f"{count:,} {label}" for label, count in _count_labels(sentences).most_common(20)
    )
    token_count = sum(len(sentence.tokens) for sentence in sentences)
    return f"{len(sentences):,} sentences, {token_count:,} tokens; {label_counts or 'no entities'}"


def _check_labels(sentences: Sequence[Sentence]) -> list[str]:
    """Return the entity types. Report pairs that differ only in case or in the order of their letters."""
    labels = sorted(_count_labels(sentences))
    if not 0 < len(labels) <= MAX_LABELS:
        raise InputError(
            f"the training data has {len(labels)} entity types; a tagger takes 1 to {MAX_LABELS}"
        )
    for first, second in combinations(labels, 2):
        if sorted(first.casefold()) == sorted(second.casefold()):
            logger.info(
                "%s and %s are trained as separate types. If one is a typo, correct it.", first, second
            )
    return labels


def _select_kept_labels(source: Tagger | None, labels: list[str], keep_types: bool | None) -> list[str]:
    """Return the types of `source` that are not among `labels`, and that the new model tags too."""
    if source is None:
        return []
    if keep_types is None:
        keep_types = not set(labels).isdisjoint(source.labels)
    return [label for label in source.labels if label not in labels] if keep_types else []


def _build_from_preset(train: Sequence[Sentence], options: TrainingOptions) -> Model:
    if options.transfer or options.keep_types is not None:
        raise InputError("`transfer` and `keep_types` need a `source` model (--from)")
    name = options.preset or "default"
    if name not in TEXT_PRESETS:
        raise InputError(f"`model` must be one of {', '.join(TEXT_PRESETS)} for text, got {name!r}")
    config, vectors = PRESETS[name], None
    if config.get_feature("words"):
        vectors = None if options.vectors == "none" else str(options.vectors or pretrained.BUNDLED_VECTORS)
        config = config.replace_feature("words", vectors=vectors, rare_as_unknown=False)
    elif options.vectors not in (None, "none"):
        raise InputError(f"the model {name!r} reads no word vectors; omit `vectors`")
    logger.info("Training `%s` with %s vectors.", name, vectors or "no")
    return build_model(config, train, seed=options.seed)


def _adapt_source(
    source: Tagger,
    train: Sequence[Sentence],
    labels: list[str],
    kept_labels: list[str],
    options: TrainingOptions,
) -> Model:
    """From one type to one type, the head is copied whatever the two are called."""
    logger.info(
        "Adapting a tagger of %s to %s.", ", ".join(source.labels), ", ".join(sorted(labels + kept_labels))
    )
    is_renaming = not kept_labels and len(source.labels) == len(labels) == 1
    label_mapping = ((labels[0], source.labels[0]),) if is_renaming else ()
    transfer = TransferConfig(strategy=options.strategy, label_mapping=label_mapping)
    return adapt_model(source.model, transfer, train, extra_labels=labels + kept_labels, seed=options.seed)


def _choose_training_config(
    sentence_count: int, dev_entity_count: int, strategy: Strategy | None
) -> TrainingConfig:
    """A small training set gets small batches and many epochs."""
    if sentence_count < 1000:
        batch_size, learning_rate = 16, 0.002
    elif sentence_count < 8000:
        batch_size, learning_rate = 32, 0.003
    else:
        batch_size, learning_rate = 64, 0.004
    if strategy == "full":
        learning_rate /= 2
    elif strategy in ("tl-a", "tl-c"):
        learning_rate = 0.02
    return TrainingConfig(
        epochs=min(12, max(3, round(300_000 / sentence_count))),
        batch_size=batch_size,
        learning_rate=learning_rate,
        embedding_lr_scale=0.1,
        min_steps=200,
        linear_lr_decay=True,
        use_ema=True,
        keep_last=dev_entity_count < MIN_DEV_ENTITIES,
    )


def _score_without_labels(tagger: Tagger, dev: Sequence[Sentence], excluded_labels: list[str]) -> Scores:
    gold, predicted = (
        [[entity for entity in entities if entity.label not in excluded_labels] for entities in side]
        for side in ([sentence.entities for sentence in dev], tagger.predict(dev))
    )
    return score_spans(gold, predicted)
