"""The BiLSTM tagger: representation, stacked BiLSTMs, an optional dense layer, and a head."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import torch
from torch import Tensor, nn

from ner_core import devices
from ner_core.features.batch import Batch, Column, EncodedDataset, TokenColumn
from ner_core.features.featurizer import Featurizer
from ner_core.layers import BiLSTMBlock, Dropout
from ner_core.models.base import Model, ParameterGroup
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.models.bilstm.representation import HiddenStates, Representation
from ner_core.models.heads import CRFHead, Head, SequenceHead, SoftmaxHead
from ner_core.ops.lstm_cpu import use_direction_threads
from ner_core.ops.ragged import Layout
from ner_core.ops.rows import gather_rows, pool_max, to_device


class DenseBlock(nn.Linear):
    """Max pooling over each sentence if `pooled`, then `dropout`, then a tanh layer (TL Eq. 8)."""

    def __init__(self, input_size: int, output_size: int, *, dropout: float, pooled: bool) -> None:
        super().__init__(input_size, output_size)
        self.dropout, self.pooled = Dropout(dropout), pooled

    def forward(self, x: Tensor, layout: Layout) -> Tensor:  # type: ignore[override]
        if self.pooled:
            x = gather_rows(pool_max(x, layout), layout.sequence_ids)
        return super().forward(self.dropout(x)).tanh()


class BiLSTMTagger(Model):
    def __init__(self, config: BiLSTMConfig, featurizer: Featurizer) -> None:
        super().__init__(config, featurizer)
        self.representation = Representation(config, featurizer)
        sizes = [self.representation.early_size] + [2 * config.hidden_size] * config.num_layers
        self.stack = nn.ModuleList(
            BiLSTMBlock(
                size, config.hidden_size, dropout=config.dropout, batch_norm=config.batch_norm and index > 0
            )
            for index, size in enumerate(sizes[:-1])
        )
        fused_size = sizes[-1] + self.representation.delayed_size
        self.dense = None
        if config.dense_size:
            pooled = config.sequence_classification
            self.dense = DenseBlock(fused_size, config.dense_size, dropout=config.dropout, pooled=pooled)
        self.head_dropout = Dropout(0 if config.dense_size else config.dropout)
        head_type: type[Head] = CRFHead if config.head == "crf" else SoftmaxHead
        if config.sequence_classification:
            head_type = SequenceHead
        self.head = head_type(config.dense_size or fused_size, featurizer.tags)

    def get_layers(self) -> list[nn.Module]:
        layers = [self.representation, *self.stack, self.dense, self.head]
        return [layer for layer in layers if layer is not None]

    def get_parameter_groups(self) -> list[ParameterGroup]:
        groups = super().get_parameter_groups()
        if self.frozen_layer_count:
            return groups
        embeddings = [
            parameter
            for name, feature in self.featurizer.features.items()
            if feature.tunes_pretrained_embeddings
            for parameter in self.representation.features[name].parameters()
        ]
        representation = groups.pop()
        others = [parameter for parameter in representation.parameters if parameter not in set(embeddings)]
        depth = representation.depth
        return [
            *groups,
            ParameterGroup(others, depth),
            ParameterGroup(embeddings, depth, is_pretrained_embedding=True),
        ]

    def use_training_threads(self) -> AbstractContextManager[None]:
        return use_direction_threads() if self.device.type == "cpu" else nullcontext()

    def forward(self, batch: Batch) -> Tensor:
        return self.forward_until(batch, len(self.get_layers())).main

    def forward_until(self, batch: Batch, layer_count: int) -> HiddenStates:
        """Return the output of the lowest `layer_count` layers for `batch`."""
        if "frozen_main" in batch.tensors:
            first_layer, x, delayed = (
                self.frozen_layer_count,
                batch["frozen_main"],
                batch.tensors.get("frozen_delayed"),
            )
        elif layer_count > 1 and self.representation.is_early_per_word and not self.stack[0].training:
            # Without dropout, all tokens of a word give the first BiLSTM the same input.
            x, delayed = self.representation(batch, early_per_word=True)
            first_layer, x = 2, self.stack[0](x, batch.sentences, batch["word_indices"])
        else:
            first_layer, (x, delayed) = 1, self.representation(batch)
        for layer in self.get_layers()[first_layer:layer_count]:
            if delayed is not None and not isinstance(layer, BiLSTMBlock):
                x, delayed = torch.cat([x, delayed], 1), None  # the delayed combination, DC Fig. 5
            x = layer(self.head_dropout(x)) if layer is self.head else layer(x, batch.sentences)
        return HiddenStates(x, delayed)

    @torch.no_grad()
    def precompute_frozen_layers(self, dataset: EncodedDataset, batches: Collection) -> EncodedDataset:
        if not self.frozen_layer_count:
            return dataset
        self.eval()
        tables: dict[str, Tensor] = {}
        for sentence_indices in batches:
            with devices.use_mixed_precision(self.device):
                states = self.forward_until(
                    dataset.collate(sentence_indices).to(self.device), self.frozen_layer_count
                )
            rows = to_device(dataset.sentences.get_rows(sentence_indices), self.device)
            for name, state in states._asdict().items():
                if state is None:
                    continue
                if name not in tables:
                    tables[name] = state.new_empty(dataset.sentences.token_count, state.shape[1])
                tables[name].index_copy_(0, rows, state[: len(rows)])
        columns: dict[str, Column] = {f"frozen_{name}": TokenColumn(table) for name, table in tables.items()}
        return replace(dataset, columns=columns)
