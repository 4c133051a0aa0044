"""The options of `ner train` and `ner_core.train`, and resumable training under them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

import numpy as np
import torch

from ner_core.data.reader_options import DEFAULT_READER, ReaderOptions
from ner_core.data.types import Sentence
from ner_core.devices import find_device
from ner_core.errors import InputError
from ner_core.models.base import Model
from ner_core.origin import get_release
from ner_core.paths import StrPath, get_cache_path
from ner_core.training.checkpoint import Checkpoint
from ner_core.training.config import TrainingConfig
from ner_core.training.progress import ProgressBar
from ner_core.training.trainer import Trainer
from ner_core.training.transfer import Strategy


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """`ner_core.train` documents the fields. `preset` is its `model`."""

    preset: str | None = None
    transfer: str | None = None
    keep_types: bool | None = None
    vectors: StrPath | None = None
    epochs: int | None = None
    batch_size: int | None = None
    seed: int = 0
    device: str = "auto"
    reader: ReaderOptions = DEFAULT_READER

    def __post_init__(self) -> None:
        find_device(self.device)
        for name, minimum in (("epochs", 1), ("batch_size", 1), ("seed", 0)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and minimum <= value < 2**32):
                raise InputError(f"`{name}` must be an integer of {minimum} or more, got {value!r}")
        if self.strategy not in get_args(Strategy):
            raise InputError(
                f"`transfer` must be one of {', '.join(get_args(Strategy))}, got {self.transfer!r}"
            )

    @property
    def strategy(self) -> Strategy:
        return cast(Strategy, self.transfer or "full")


def train_with_checkpoints(
    model: Model,
    config: TrainingConfig,
    train: Sequence[Sentence],
    dev: Sequence[Sentence],
    options: TrainingOptions,
) -> Path:
    """Fit `model` on the device of `options`, whose epochs and batch size override those of `config`.

    Return the path of the checkpoint, from which the same call resumes until the caller deletes it.
    """
    if options.batch_size:
        config = replace(config, batch_size=options.batch_size)
    if options.epochs:
        config = replace(config, epochs=options.epochs, min_steps=0)
    model.to(find_device(options.device))
    path = get_cache_path("checkpoints", f"{_hash_job(model, config, train, dev, options.seed)}.safetensors")
    Trainer(model, config, [Checkpoint(path), ProgressBar(show_dev_score=bool(dev))], seed=options.seed).fit(
        train, dev
    )
    return path


def _hash_job(
    model: Model, config: TrainingConfig, train: Sequence[Sentence], dev: Sequence[Sentence], seed: int
) -> str:
    """Hash all that determines the result. The inputs of one batch stand for the vectors and the encoder."""
    settings = get_release(), model.config, model.frozen_layer_count, config, seed, len(train)
    digest = hashlib.sha256(ascii(settings).encode())
    for sentence in (*train, *dev):
        digest.update(ascii((sentence.tokens, sentence.spans)).encode())
    sample = train[:: len(train) // 32 + 1]
    for array in model.encode(sample).collate(np.arange(len(sample))).flatten():
        digest.update(array.tobytes())
    for tensor in model.state_dict().values():
        digest.update(tensor.to("cpu", torch.float32).numpy().tobytes())
    return digest.hexdigest()[:16]
