"""The baseline: the same taggers in plain torch with pytorch-crf.

It has shuffled batches, a packed bidirectional `nn.LSTM`, fp32, and it encodes the characters of every token.
For a fair comparison its ids are computed beforehand, and its CRF forbids the same transitions as ours.
"""

import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
import torchcrf
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from ner_core.data.tag_scheme import get_allowed_transitions, tags_to_spans
from ner_core.data.types import Sentence, Span
from ner_core.features.featurizer import Featurizer
from ner_core.models.base import collect_labels
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.training.config import TrainingConfig

FORBIDDEN_SCORE = -1e4


class Example(NamedTuple):
    word_ids: Tensor
    character_ids: list[Tensor]  # of each token
    tags: Tensor


class PlainTagger(nn.Module):
    def __init__(self, config: BiLSTMConfig, featurizer: Featurizer, vectors: Tensor) -> None:
        super().__init__()
        self.character_config = characters = config.get_feature("characters")
        self.words = nn.Embedding.from_pretrained(vectors, freeze=not config.get_feature("words").trainable)
        character_count = len(featurizer.features["characters"].characters) + 1
        self.characters = nn.Embedding(character_count, characters.embedding_dim, padding_idx=0)
        if characters.encoder == "cnn":
            self.character_encoder = nn.Conv1d(characters.embedding_dim, characters.hidden_size, 3, padding=1)
            character_size = characters.hidden_size
        else:
            self.character_encoder = nn.LSTM(
                characters.embedding_dim, characters.hidden_size, bidirectional=True
            )
            character_size = 2 * characters.hidden_size
        self.projection = build_dense_layer(character_size, characters.projection_size)
        character_size = characters.projection_size or character_size
        early_size, delayed_size = (
            (character_size, 0) if characters.fusion == "early" else (0, character_size)
        )
        self.lstm = nn.LSTM(
            vectors.shape[1] + early_size,
            config.hidden_size,
            config.num_layers,
            bidirectional=True,
            dropout=config.dropout if config.num_layers > 1 else 0,
        )
        self.dropout = nn.Dropout(config.dropout)
        self.dense = build_dense_layer(2 * config.hidden_size + delayed_size, config.dense_size)
        self.output = nn.Linear(config.dense_size, len(featurizer.tags))
        self.crf = torchcrf.CRF(len(featurizer.tags), batch_first=True)
        # A forbidden transition has probability zero, so its gradient is zero and its score stays.
        scores = self.crf.start_transitions, self.crf.transitions, self.crf.end_transitions
        for parameter, is_legal in zip(scores, get_allowed_transitions(featurizer.tags), strict=True):
            parameter.data[~torch.tensor(is_legal)] = FORBIDDEN_SCORE

    def forward(self, batch: list[Example]) -> tuple[Tensor, Tensor]:
        """Return the emissions [B, T, K] of `batch`, and their mask."""
        lengths, device = [len(example.tags) for example in batch], self.output.weight.device
        words = [ids for example in batch for ids in example.character_ids]
        characters = self.characters(pad_sequence(words, batch_first=True).to(device))
        if self.character_config.encoder == "cnn":
            k = self.character_encoder(characters.mT).amax(2)
        else:
            _, (last_hidden, _) = self.character_encoder(pack_batch(characters, list(map(len, words))))
            k = torch.cat(list(last_hidden), 1)
        k = pad_sequence(self.projection(k).split(lengths), batch_first=True)
        x = self.words(pad_sequence([example.word_ids for example in batch], batch_first=True).to(device))
        if self.character_config.fusion == "early":
            x = torch.cat([x, k], 2)
        h, _ = pad_packed_sequence(self.lstm(pack_batch(self.dropout(x), lengths))[0], batch_first=True)
        if self.character_config.fusion == "delayed":
            h = torch.cat([h, k], 2)
        mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        return self.output(self.dense(self.dropout(h))), mask.to(device)


def build_dense_layer(input_size: int, output_size: int | None) -> nn.Module:
    return nn.Sequential(nn.Linear(input_size, output_size), nn.Tanh()) if output_size else nn.Identity()


def pack_batch(x: Tensor, lengths: list[int]) -> nn.utils.rnn.PackedSequence:
    return pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)


class PlainTrainer:
    """Trains a `PlainTagger` of `config` on `train`. Its word table also has rows for `test`."""

    def __init__(
        self,
        config: BiLSTMConfig,
        training_config: TrainingConfig,
        train: list[Sentence],
        test: list[Sentence],
        device: torch.device,
        seed: int = 0,
    ) -> None:
        self.featurizer = config.create_featurizer(collect_labels(train)).extend_vocabulary(train)
        dataset, tags = self.featurizer.encode([*train, *test]), self.featurizer.encode_tags([*train, *test])
        column, lengths = dataset.columns["characters"], dataset.sentences.lengths.tolist()
        character_ids = torch.from_numpy(column.values).split(column.sequences.lengths.tolist())
        pairs = zip(
            *(torch.from_numpy(ids).split(lengths) for ids in (dataset.word_indices, tags)), strict=True
        )
        examples = [
            Example(words, [character_ids[word] for word in words.tolist()], tags) for words, tags in pairs
        ]
        self.train_examples, self.test_examples = examples[: len(train)], examples[len(train) :]
        torch.manual_seed(seed)
        vectors = torch.tensor(dataset.columns["word_vectors"].table)
        self.model = PlainTagger(config, self.featurizer, vectors).to(device)
        self.config, self.device, self.seed = training_config, device, seed
        self.steps_per_epoch = training_config.get_steps_per_epoch(len(train))

    def iterate_steps(self) -> Iterator[int]:
        """Train without end, and yield the token count of each batch."""
        parameters = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        optimizer, generator = (
            torch.optim.Adam(parameters, self.config.learning_rate),
            np.random.default_rng(self.seed),
        )
        while True:
            for indices in np.array_split(
                generator.permutation(len(self.train_examples)), self.steps_per_epoch
            ):
                batch = [self.train_examples[index] for index in indices]
                emissions, mask = self.model(batch)
                tags = pad_sequence([example.tags for example in batch], batch_first=True).to(self.device)
                (-self.model.crf(emissions, tags, mask, reduction="mean")).backward()
                nn.utils.clip_grad_norm_(parameters, self.config.max_grad_norm)
                optimizer.step()
                optimizer.zero_grad()
                yield sum(len(example.tags) for example in batch)

    def measure_throughput(self, seconds: float) -> float:
        """Return the tokens per second over `seconds` of training, after five warm-up steps."""
        steps = self.iterate_steps()
        list(islice(steps, 5))
        token_count, start_time = 0, time.perf_counter()
        while time.perf_counter() - start_time < seconds:
            token_count += next(steps)
        return token_count / (time.perf_counter() - start_time)

    def fit_and_predict(self) -> list[tuple[Span, ...]]:
        """Train for the configured epochs, and return the spans of each test sentence."""
        list(islice(self.iterate_steps(), self.config.epochs * self.steps_per_epoch))
        self.model.eval()
        paths = []
        with torch.no_grad():
            for start in range(0, len(self.test_examples), 32):
                emissions, mask = self.model(self.test_examples[start : start + 32])
                paths += self.model.crf.cpu().decode(emissions.cpu(), mask.cpu())
        return [tags_to_spans(self.featurizer.tags[tag] for tag in path) for path in paths]
