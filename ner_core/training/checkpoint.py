"""One safetensors file with all that an interrupted run needs to continue to the same weights."""

import json
import logging
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ner_core.files import atomic_write
from ner_core.training import progress
from ner_core.training.state import Callback, EpochMetrics, TrainingState

logger = logging.getLogger("ner_core")


class Checkpoint(Callback):
    """Resumes from `path` if it exists, and rewrites it after each epoch. The caller deletes it."""

    def __init__(self, path: Path) -> None:
        self.path, self._has_warned = path, False

    def on_train_begin(self, state: TrainingState) -> None:
        if not self.path.exists():
            return
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        try:
            with safe_open(self.path, "pt") as file:
                history = [EpochMetrics(**epoch) for epoch in json.loads(file.metadata()["history"])]
                for key in file.keys():  # noqa: SIM118
                    group, name = key.split("/")
                    groups[group][name] = file.get_tensor(key).clone()
        except (SafetensorError, KeyError) as error:
            logger.warning("The checkpoint %s cannot be read (%s), so training restarts.", self.path, error)
            return
        state.model.load_state_dict(groups.pop("model"))
        state.averaged_model.load_state_dict(groups.pop("averaged"))
        state.best_weights, state.history = groups.pop("best"), history
        moments = {int(index): tensors for index, tensors in groups.items()}
        state.optimizer.load_state_dict(state.optimizer.state_dict() | {"state": moments})
        progress.logger.info(
            "Resuming from a checkpoint after epoch %d of %d.", len(history), state.epoch_count
        )

    def on_epoch_end(self, state: TrainingState) -> None:
        groups = {
            "model": state.model.state_dict(),
            "averaged": state.averaged_model.state_dict(),
            "best": state.best_weights,
            **state.optimizer.state_dict()["state"],
        }
        tensors = {
            f"{group}/{name}": tensor.to("cpu", copy=True)
            for group, named_tensors in groups.items()
            for name, tensor in named_tensors.items()
        }
        try:
            with atomic_write(self.path) as temporary_path:
                save_file(tensors, temporary_path, {"history": json.dumps(list(map(asdict, state.history)))})
        except (OSError, SafetensorError) as error:
            if not self._has_warned:
                logger.warning(
                    "Training continues without checkpoints (%s). Set NER_CACHE to a writable directory.",
                    error,
                )
            self._has_warned = True


def delete_checkpoint(path: Path) -> None:
    """Delete the checkpoint `path`, if it could be written."""
    if path.exists():
        path.unlink(missing_ok=True)
