"""One update: loss, gradient clipping, the optimizer, and the moving average of the weights."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn

from ner_core import devices
from ner_core.features.batch import Batch, EncodedDataset
from ner_core.inference.predictor import split_by_token_count
from ner_core.models.base import Model
from ner_core.training.config import TrainingConfig
from ner_core.training.graphs import GraphRunner
from ner_core.training.state import TrainingState

TOKENS_PER_MICRO_BATCH = 16_384  # a larger batch accumulates its gradient over several backward passes


def create_optimizer(model: Model, config: TrainingConfig) -> torch.optim.Optimizer:
    """Return the optimizer of `config` for `model`, with one parameter group per `lr_scale`."""
    by_scale: dict[float, list[nn.Parameter]] = defaultdict(list)
    for group in model.get_parameter_groups():
        scale = config.get_lr_scale(group.depth, is_pretrained_embedding=group.is_pretrained_embedding)
        by_scale[scale] += group.parameters
    groups = [
        {"params": parameters, "lr_scale": scale} for scale, parameters in by_scale.items() if parameters
    ]
    capturable = model.device.type == "cuda"
    if config.optimizer == "nadam":
        return torch.optim.NAdam(groups, capturable=capturable)
    return torch.optim.Adam(groups, fused=True, capturable=capturable)


class TrainingStep:
    """Updates the models of `state` from batches of `dataset`, over `step_count` steps of `config`.

    Whatever changes between steps travels in the batch, so that a CUDA graph can replay the update.
    """

    def __init__(
        self, state: TrainingState, dataset: EncodedDataset, config: TrainingConfig, step_count: int
    ) -> None:
        self.model, self.optimizer, self.dataset = state.model, state.optimizer, dataset
        self.config, self.step_count, self.device = config, step_count, state.model.device
        self.parameters, self.averages = _list_parameters(state.model), _list_parameters(state.averaged_model)
        self.total_loss = torch.zeros((), device=self.device)
        self.learning_rates = torch.zeros(len(self.optimizer.param_groups), device=self.device)
        for group, learning_rate in zip(self.optimizer.param_groups, self.learning_rates, strict=True):
            group["lr"] = learning_rate
        self.graphs = (
            GraphRunner(self._update, self.device) if devices.get_backend(self.device) == "triton" else None
        )

    def run(self, sentence_indices: np.ndarray, step_index: int, trainable_layer_count: int) -> None:
        """Do update number `step_index` on the sentences at `sentence_indices`."""
        learning_rate = self.config.get_learning_rate(step_index / self.step_count)
        hyperparameters = {
            "sentence_count": [len(sentence_indices)],
            "learning_rates": [learning_rate * group["lr_scale"] for group in self.optimizer.param_groups],
            "ema_weight": [
                max(9 / (step_index + 9), 1e-3)
            ],  # about the last ninth of the steps, at most 1,000
        }
        parts = split_by_token_count(self.dataset.sentences.lengths, sentence_indices, TOKENS_PER_MICRO_BATCH)
        graphs = self.graphs if len(parts) == 1 else None
        for part in parts:
            batch = self.dataset.collate(part, static_shapes=graphs is not None)
            batch.arrays.update(
                {name: np.array(values, np.float32) for name, values in hyperparameters.items()}
            )
            if graphs is not None:
                graphs.run(batch, trainable_layer_count)
            elif part is parts[-1]:
                self._update(batch.to(self.device))
            else:
                self._accumulate_gradients(batch.to(self.device))
                for (
                    parameter
                ) in self.parameters:  # two may share a buffer, to which each part would add twice
                    parameter.grad = None if parameter.grad is None else parameter.grad.clone()

    def close(self) -> None:
        """Release the CUDA graphs."""
        if self.graphs is not None:
            self.graphs.clear()

    def _accumulate_gradients(self, batch: Batch) -> None:
        loss = self.model.compute_loss(batch)
        loss.backward(batch["sentence_count"][0].reciprocal())
        self.total_loss += loss.detach()

    def _update(self, batch: Batch) -> None:
        self._accumulate_gradients(batch)
        nn.utils.clip_grad_norm_(self.parameters, self.config.max_grad_norm, foreach=True)
        self.learning_rates.copy_(batch["learning_rates"])
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.config.use_ema:
            _update_averages(self.averages, self.parameters, batch["ema_weight"][0])


def _list_parameters(model: Model) -> list[Tensor]:
    return [parameter for group in model.get_parameter_groups() for parameter in group.parameters]


@torch.no_grad()
def _update_averages(averages: list[Tensor], parameters: list[Tensor], weight: Tensor) -> None:
    if weight.is_cpu:
        torch._foreach_lerp_(averages, parameters, weight.item())
        return
    differences = torch._foreach_sub(parameters, averages)  # the fused lerp takes no weight from the device
    torch._foreach_mul_(differences, weight)
    torch._foreach_add_(averages, differences)
