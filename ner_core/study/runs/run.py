"""A run: every setting that determines what is learned. Their hash names the run's record."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ner_core.features import dictionary, encoders, pretrained
from ner_core.files import hash_json
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.serialization import to_stored
from ner_core.study.tasks.protocol import Task
from ner_core.training.config import TrainingConfig
from ner_core.training.transfer import TransferConfig


@dataclass(frozen=True, kw_only=True)
class Run:
    model: BiLSTMConfig
    task: Task
    training: TrainingConfig
    training_version: int  # see `profiles.FamilyTraining.version`
    seed: int
    fraction: float = 100  # percent of the training and dev data
    source: Run | None = None  # the run whose model `transfer` adapts
    transfer: TransferConfig | None = None
    auxiliary_task: Task | None = None  # for multi-task training
    self_training: bool = False  # on the training examples outside `fraction`, without their labels
    tuning: bool = False  # a tuning run never reads a test split
    score_full_dev: bool = False  # the recorded dev score uses all of dev; `fraction` still selects the epoch
    substitutions: tuple[str, ...] = field(default=(), compare=False)  # notes for the reader; not hashed

    @cached_property
    def description(self) -> dict[str, Any]:
        """The settings as a record stores them. Changing a key here changes every `run_id`."""
        model = to_stored(self.model)
        for (feature, key), describe_resource in _RESOURCE_DESCRIBERS.items():
            if resource := model.get(feature, {}).get(key):
                model[feature][key] = describe_resource(resource)
        settings = {
            "model": model,
            "corpus": self.task.describe(),
            "schedule": to_stored(self.training),
            "recipe": self.training_version,
            "seed": self.seed,
            "fraction": float(self.fraction),
            "source": self.source.run_id if self.source else None,
            "transfer": to_stored(self.transfer) if self.transfer else None,
            "auxiliary": self.auxiliary_task.describe() if self.auxiliary_task else None,
            "self_training": self.self_training,
            "tuning": self.tuning,
            "whole_dev": self.score_full_dev,
        }
        return _drop_unset(settings)

    @cached_property
    def run_id(self) -> str:
        """The hash of `description`, and the file name of the run's record."""
        return hash_json(self.description)


def _describe_encoder(name: str) -> str:
    """Append a directory's revision to `name`. A Hugging Face name must identify a run without a download."""
    return f"{name}@{encoders.get_revision(name)}" if encoders.is_local(name) else name


# For each stored feature and key that names a resource, the function that identifies the resource's content.
_RESOURCE_DESCRIBERS = {
    ("words", "vectors"): pretrained.compute_fingerprint,
    ("words", "distilled"): _describe_encoder,
    ("contextual", "encoder"): _describe_encoder,
    ("dictionary", "lists"): dictionary.compute_fingerprint,
}


def _drop_unset(settings: dict[str, Any]) -> dict[str, Any]:
    """Remove None and False recursively, so that a new option changes the id of no run that omits it."""
    return {
        name: _drop_unset(value) if isinstance(value, dict) else value
        for name, value in settings.items()
        if value is not None and value is not False
    }
