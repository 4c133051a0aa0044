"""Building and training the model that a run describes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from ner_core import serialization
from ner_core.data.types import Sentence
from ner_core.features import encoders, pretrained, static_embeddings, word2vec
from ner_core.features.words import WordEmbeddingConfig
from ner_core.files import hash_json
from ner_core.models.base import Model, build_model
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.paths import get_cache_directory
from ner_core.study.runs.run import Run
from ner_core.study.tasks.protocol import Task
from ner_core.training.checkpoint import Checkpoint
from ner_core.training.multitask import MultitaskTrainer, mark_auxiliary, remove_auxiliary_labels
from ner_core.training.pseudo_labels import add_pseudo_labels
from ner_core.training.state import Callback, EpochMetrics
from ner_core.training.trainer import Trainer
from ner_core.training.transfer import adapt_model

# The names of the word vectors that a run trains on its own task's training text.
TASK_WORD2VEC, TASK_FASTTEXT = "own-word2vec", "own-fasttext"
TASK_VECTORS = (TASK_WORD2VEC, TASK_FASTTEXT)


class TrainedRun(NamedTuple):
    model: Model
    history: list[EpochMetrics]
    token_count: int  # of the labelled training examples


def get_model_directory(run: Run) -> Path:
    """Return the directory in the cache for the trained model of `run`."""
    return get_cache_directory("models") / run.run_id


def get_checkpoint_paths(run: Run) -> list[Path]:
    """Return the checkpoint paths of the first stage of `run`, and of its self-training stage."""
    directory = get_cache_directory("running")
    return [directory / f"{run.run_id}{suffix}.safetensors" for suffix in ("", "-student")]


def load_run_examples(run: Run, split: str, fraction: float) -> list[Sentence]:
    """Return the labelled examples of `fraction` percent of `split`, for the seed and model of `run`."""
    return run.task.load_examples(
        split, fraction, run.seed, sequence_classification=run.model.sequence_classification
    )


def train_run(run: Run, device: torch.device, callbacks: Sequence[Callback] = ()) -> TrainedRun:
    """Train `run` on `device` with `callbacks`, resuming from its checkpoints if there are any."""
    train = load_run_examples(run, "train", run.fraction)
    dev = load_run_examples(run, "dev", run.fraction)
    auxiliary = mark_auxiliary(run.auxiliary_task.load_examples("train")) if run.auxiliary_task else []
    token_count = sum(len(example.tokens) for example in train)

    def train_stage(examples: list[Sentence], checkpoint_path: Path) -> TrainedRun:
        examples = [*examples, *auxiliary]
        model = _create_model(run, examples, device)
        trainer_type = MultitaskTrainer if auxiliary else Trainer
        trainer = trainer_type(model, run.training, [Checkpoint(checkpoint_path), *callbacks], seed=run.seed)
        history = trainer.fit(examples, dev)
        if auxiliary:
            model = remove_auxiliary_labels(model)
        return TrainedRun(model, history, token_count)

    first_checkpoint, student_checkpoint = get_checkpoint_paths(run)
    trained = train_stage(train, first_checkpoint)
    if run.self_training and run.fraction < 100:
        unlabelled = run.task.load_unlabelled_examples(run.fraction, run.seed)
        trained = train_stage(train + add_pseudo_labels(unlabelled, trained.model), student_checkpoint)
    return trained


def _create_model(run: Run, examples: list[Sentence], device: torch.device) -> Model:
    if run.source and run.transfer:
        source = serialization.load_model(get_model_directory(run.source), device).model
        return adapt_model(source, run.transfer, examples, seed=run.seed, device=device)
    return build_model(_resolve_task_vectors(run, device), examples, seed=run.seed, device=device)


def _resolve_task_vectors(run: Run, device: torch.device) -> BiLSTMConfig:
    """Return `run.model`, with a cache directory in place of vectors that are computed from the task."""
    words = run.model.get_feature("words")
    if words is None or not (words.vectors in TASK_VECTORS or words.static_encoder):
        return run.model
    stored_words = run.description["model"]["words"]
    cache_key = [run.task.describe(), stored_words.get("vectors"), stored_words.get("distilled")]
    if words.static_encoder:
        cache_key += [
            encoders.get_revision(words.static_encoder),
            encoders.get_precision(words.static_encoder, str(device)),
        ]
    vectors_directory = pretrained.get_or_create_cached(
        f"own-{hash_json(cache_key)}", lambda directory: _compute_vectors(words, run.task, directory, device)
    )
    return run.model.replace_feature("words", vectors=str(vectors_directory))


def _compute_vectors(
    words: WordEmbeddingConfig, task: Task, output_directory: Path, device: torch.device
) -> None:
    if words.static_encoder:
        train, dev, test = (
            [token for example in task.load_examples(split) for token in example.tokens]
            for split in ("train", "dev", "test")
        )
        base_vectors = pretrained.open_vectors(words.vectors) if words.vectors else None
        static_embeddings.extract_static_embeddings(
            words.static_encoder, train, dev + test, base_vectors, output_directory, str(device)
        )
    else:
        texts = (example.text for example in task.load_examples("train"))
        word2vec.train_vectors(
            texts, output_directory, subwords=words.vectors == TASK_FASTTEXT, embedding_dim=100, epochs=20
        )
