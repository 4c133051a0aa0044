"""The profiles `quick`, `standard` and `paper`: their training settings, and their substitute resources.

DC is Ronran, Lee and Jang 2020, and TL is Francis, Van Landeghem and Moens 2019.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from ner_core.data.catalogue import fetch_file, load_catalogue
from ner_core.data.corpus import SAMPLE_PREFIX, Corpus
from ner_core.errors import MissingResource
from ner_core.features import encoders, pretrained
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.study.tasks.protocol import Task
from ner_core.study.tasks.text_task import TextTask
from ner_core.training.config import TrainingConfig

Family = Literal["news", "biomedical", "invoices"]  # DC's models, and TL's two kinds


@dataclass(frozen=True, kw_only=True)
class FamilyTraining:
    version: int  # increment it when a code change alters what the family's models learn
    standard: TrainingConfig  # selected on dev; see notebooks 02 and 05
    paper: TrainingConfig


FAMILY_TRAINING: dict[Family, FamilyTraining] = {
    "news": FamilyTraining(
        version=1,
        standard=TrainingConfig(
            epochs=20,
            batch_size=64,
            learning_rate=0.002,
            patience=10,
            min_steps=1000,
            linear_lr_decay=True,
            use_ema=True,
        ),
        # DC Table 3
        paper=TrainingConfig(epochs=200, batch_size=200, learning_rate=0.002, optimizer="nadam"),
    ),
    "biomedical": FamilyTraining(
        version=1,
        standard=TrainingConfig(
            epochs=10,
            batch_size=64,
            learning_rate=0.004,
            embedding_lr_scale=0.1,
            patience=15,
            min_steps=400,
            linear_lr_decay=True,
            use_ema=True,
        ),
        # TL section 4.2.3, which gives no maximum epoch count
        paper=TrainingConfig(epochs=500, batch_size=64, learning_rate=0.0001, patience=15),
    ),
    "invoices": FamilyTraining(
        version=2,
        standard=TrainingConfig(
            epochs=4, batch_size=32, learning_rate=0.006, min_steps=400, linear_lr_decay=True, use_ema=True
        ),
        # TL section 4.1.7
        paper=TrainingConfig(epochs=500, batch_size=128, learning_rate=0.0001, patience=12),
    ),
}
QUICK_TRAINING = TrainingConfig(
    epochs=4, batch_size=16, learning_rate=0.01, min_steps=80, linear_lr_decay=True
)
QUICK_SENTENCE_COUNT = 600
QUICK_INVOICE_COUNT, FULL_INVOICE_COUNT = 200, 3000
QUICK_HIDDEN_SIZE = 32
PRESET_HIDDEN_SIZE_RANGE = (128, 200)
QUICK_ENCODER = "google/bert_uncased_L-2_H-128_A-2"
PAPER_SEED_COUNT = 5

_ELMO_SUBSTITUTE = "google-bert/bert-base-cased"


class _VectorSubstitute(NamedTuple):
    original_title: str
    name: str


_VECTOR_SUBSTITUTES = {
    "fasttext-cc": _VectorSubstitute("FastText", pretrained.SPACY_VECTORS),
    "pubmed": _VectorSubstitute("PubMed", pretrained.BUNDLED_VECTORS),
}


class ResolvedModel(NamedTuple):
    config: BiLSTMConfig
    substitutions: tuple[str, ...]  # a note for each difference from the paper's data and resources


def get_training_config(profile: str, family: Family, model: BiLSTMConfig, task: Task) -> TrainingConfig:
    """Return the training settings of `profile` for `model`, which belongs to `family`, on `task`."""
    if profile == "quick":
        return QUICK_TRAINING
    if profile == "standard":
        return FAMILY_TRAINING[family].standard
    config = FAMILY_TRAINING[family].paper
    if family == "news" and task.name == "ontonotes":  # DC Table 3
        return replace(config, epochs=120, learning_rate=0.001)
    if family == "news" and model.get_feature("contextual"):  # DC section 4.3
        return replace(config, epochs=120)
    return config


def get_invoice_count(profile: str) -> int:
    """Return the number of invoices that `profile` generates for all splits together."""
    return QUICK_INVOICE_COUNT if profile == "quick" else FULL_INVOICE_COUNT


def resolve_text_task(profile: str, source: str, sample: str | None) -> TextTask:
    """Return the task for the corpus `source` under `profile`.

    If the corpus is missing, `quick` substitutes the bundled `sample`: news, gene or protein.
    """
    if profile != "quick":
        return TextTask(Corpus(source))
    corpus = Corpus(source, QUICK_SENTENCE_COUNT)
    if sample and not _is_available(Corpus.split, corpus, "train"):
        corpus = Corpus(SAMPLE_PREFIX + sample, QUICK_SENTENCE_COUNT)
    return TextTask(corpus)


def resolve_name_lists(profile: str, source: str) -> str:
    """Return the gazetteer source `source`, or "sample" if `profile` is `quick` and the lists are missing."""
    if profile == "quick" and source == "names" and not _is_available(_fetch_name_lists):
        return "sample"
    return source


def list_data_substitutions(profile: str, *tasks: Task, name_lists: str | None = None) -> list[str]:
    """Return the notes that results carry under `profile`, on `tasks` and with the source `name_lists`."""
    notes = ["quick profile"] if profile == "quick" else []
    notes += dict.fromkeys(note for task in tasks for note in task.substitutions)
    if name_lists == "sample":
        notes.append("sample name lists")
    return notes


def resolve_model(profile: str, family: Family, model: BiLSTMConfig, task: Task) -> ResolvedModel:
    """Return `model`, which belongs to `family`, with the resources and sizes of `profile` for `task`."""
    name_lists = None
    if gazetteer := model.get_feature("dictionary"):
        name_lists = resolve_name_lists(profile, gazetteer.source)
        model = model.replace_feature("dictionary", source=name_lists)
    notes = list_data_substitutions(profile, task, name_lists=name_lists)

    characters = model.get_feature("characters")
    if characters and family == "news" and task.name == "ontonotes":  # DC Table 3
        max_length = 30 if characters.encoder == "cnn" else 97
        model = model.replace_feature("characters", embedding_dim=30, max_length=max_length)

    words = model.get_feature("words")
    if words and words.vectors in _VECTOR_SUBSTITUTES and profile != "paper":
        substitute = _VECTOR_SUBSTITUTES[words.vectors]
        vectors: str | None = substitute.name
        if profile == "quick" and not _is_available(pretrained.get_vectors_directory, vectors):
            vectors = None
        model = model.replace_feature("words", vectors=vectors)
        notes.append(f"{vectors or 'no'} vectors for {substitute.original_title}")

    contextual = model.get_feature("contextual")
    if contextual and (profile == "quick" or (profile == "standard" and contextual.encoder == "elmo")):
        encoder = _resolve_quick_encoder() if profile == "quick" else _ELMO_SUBSTITUTE
        model = model.replace_feature("contextual", encoder=encoder)
        notes.append(f"{Path(encoder).name} for {'ELMo' if contextual.encoder == 'elmo' else 'BERT'}")

    if profile == "quick":
        if words and words.static_encoder:
            model = model.replace_feature("words", static_encoder=_resolve_quick_encoder())
            notes.append(f"{Path(_resolve_quick_encoder()).name} for BERT")
        model = _shrink_model(model, family)
    return ResolvedModel(model, tuple(notes))


def _shrink_model(model: BiLSTMConfig, family: Family) -> BiLSTMConfig:
    if characters := model.get_feature("characters"):
        hidden_size = min(characters.hidden_size, QUICK_HIDDEN_SIZE)
        model = model.replace_feature("characters", embedding_dim=16, hidden_size=hidden_size)
    if contextual := model.get_feature("contextual"):
        model = model.replace_feature("contextual", num_lstm_layers=min(contextual.num_lstm_layers, 1))
    if model.dense_size:
        model = replace(model, dense_size=QUICK_HIDDEN_SIZE)
    if family != "invoices":
        model = replace(model, num_layers=1, dropout=0.25)
    return replace(model, hidden_size=_scale_hidden_size(model.hidden_size))


def _scale_hidden_size(size: int) -> int:
    """Map `PRESET_HIDDEN_SIZE_RANGE` to `QUICK_HIDDEN_SIZE`, and a `size` outside it proportionally."""
    min_size, max_size = PRESET_HIDDEN_SIZE_RANGE
    return math.ceil(QUICK_HIDDEN_SIZE * size / min(max(size, min_size), max_size))


def _resolve_quick_encoder() -> str:
    return QUICK_ENCODER if _is_available(encoders.get_revision, QUICK_ENCODER) else encoders.TINY_RANDOM


def _fetch_name_lists() -> None:
    for file in load_catalogue()["names"].files.values():
        fetch_file(file)


@cache
def _is_available(load_resource: Callable[..., object], *arguments: object) -> bool:
    try:
        load_resource(*arguments)
    except MissingResource:
        return False
    return True
