"""From a batch to one vector per token: each feature's module, and how their outputs are fused."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ner_core import devices
from ner_core.features.batch import Batch
from ner_core.features.featurizer import Featurizer
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.ops.rows import gather_rows


class HiddenStates(NamedTuple):
    """The values between two layers, one row per token."""

    main: Tensor  # passes through the BiLSTMs
    delayed: Tensor | None  # bypasses them


class Gate(nn.Module):
    """Mixes a word vector `x` and a character vector `k`, both of `size` values."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.w1, self.w2, self.w3 = (nn.Linear(size, size) for _ in range(3))

    def forward(self, x: Tensor, k: Tensor) -> Tensor:
        z = torch.sigmoid(self.w3(torch.tanh(self.w1(x) + self.w2(k))))  # TL Eq. 14
        return z * x + (1 - z) * k  # TL Eq. 15


class Representation(nn.Module):
    """The features of `featurizer`, concatenated into an early and a delayed vector."""

    def __init__(self, config: BiLSTMConfig, featurizer: Featurizer) -> None:
        super().__init__()
        features = featurizer.features
        modules = {
            name: feature.build_module(hidden_size=config.hidden_size, dropout=config.dropout)
            for name, feature in features.items()
        }
        self.features = nn.ModuleDict(modules)
        sizes = {name: module.output_size for name, module in modules.items()}
        self.gate = Gate(sizes.pop("characters")) if config.gated_fusion else None
        self.per_word_names = [name for name in sizes if features[name].per_word]
        self.early_names = [name for name in sizes if features[name].config.fusion == "early"]
        self.delayed_names = [name for name in sizes if name not in self.early_names]
        self.is_early_per_word = set(self.early_names) <= set(self.per_word_names)
        self.early_size = sum(sizes[name] for name in self.early_names)
        self.delayed_size = sum(sizes[name] for name in self.delayed_names)

    def forward(self, batch: Batch, *, early_per_word: bool = False) -> HiddenStates:
        """With `early_per_word`, which needs `is_early_per_word`, `main` has a row per distinct word."""
        outputs = {name: module(batch) for name, module in self.features.items()}
        if self.gate is not None:
            outputs["words"] = self.gate(outputs["words"], outputs.pop("characters"))
        for name in self.per_word_names:
            if not (early_per_word and name in self.early_names):
                outputs[name] = gather_rows(outputs[name], batch["word_indices"])
        early = _concatenate([outputs[name] for name in self.early_names])  # TL Eq. 13, 16
        delayed = _concatenate([outputs[name] for name in self.delayed_names]) if self.delayed_names else None
        return HiddenStates(early, delayed)


def _concatenate(outputs: list[Tensor]) -> Tensor:
    outputs = [x.to(devices.get_compute_dtype(x.device)) for x in outputs]
    return outputs[0] if len(outputs) == 1 else torch.cat(outputs, 1)
