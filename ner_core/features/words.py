"""Word embeddings: pretrained vectors, a trainable table, or their sum."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ner_core.features import pretrained
from ner_core.features.base import Feature, FeatureConfig, IndexedText
from ner_core.features.batch import Batch, Column, WordColumn
from ner_core.features.vectors import Vectors

if TYPE_CHECKING:
    from torch import Tensor

    from ner_core.layers import FeatureModule

IN_MODEL_DIRECTORY = "."


@dataclass(frozen=True, kw_only=True)
class WordEmbeddingConfig(FeatureConfig):
    name: ClassVar = "words"
    order: ClassVar = 0

    vectors: str | None = None  # a name or a path; without vectors, the table is trained from random values
    embedding_dim: int = 100  # of such a table
    init_std: float | None = None  # of such a table; 0.1 by default
    static_encoder: str | None = (
        None  # in a study: an encoder whose static embeddings are appended to `vectors`
    )
    trainable: bool = False  # fine-tune `vectors`
    min_count: int = 2  # a less frequent training word shares the unknown word's trainable row
    rare_as_unknown: bool = False  # and loses its pretrained vector too (TL 4.2.2)


def hash_word(word: str) -> str:
    """Return the key of `word` in a vocabulary. Saved models store these keys, so this must not change."""
    return hashlib.blake2b(word.encode(errors="surrogatepass"), digest_size=8).hexdigest()


@dataclass(frozen=True, eq=False)
class WordEmbedding(Feature[WordEmbeddingConfig], config_type=WordEmbeddingConfig):
    """The pretrained vector plus a trainable offset, which is fine-tuning without a copy of the vectors."""

    per_word: ClassVar = True

    config: WordEmbeddingConfig
    vectors: Vectors | None
    word_hashes: Sequence[str] = ()  # of the ids from 1; id 0 is the unknown word

    @classmethod
    def from_config(cls, config: WordEmbeddingConfig, labels: Sequence[str]) -> Self:
        return cls(config, pretrained.open_vectors(config.vectors) if config.vectors else None)

    @property
    def has_table(self) -> bool:
        return self.config.trainable or self.vectors is None

    @property
    def tunes_pretrained_embeddings(self) -> bool:
        return self.vectors is not None

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word_hash: index for index, word_hash in enumerate(self.word_hashes, 1)}

    def extend_vocabulary(self, form_counts: Counter[str]) -> Self:
        if not self.has_table:
            return self
        frequent = sorted(form for form, count in form_counts.items() if count >= self.config.min_count)
        new_hashes = [word_hash for word_hash in map(hash_word, frequent) if word_hash not in self._ids]
        return replace(self, word_hashes=[*self.word_hashes, *new_hashes])

    def encode(self, text: IndexedText) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        ids = np.zeros(len(text.forms), np.int64)
        if self.has_table:
            ids[:] = [self._ids.get(hash_word(form), 0) for form in text.forms]
            columns["word_ids"] = WordColumn(ids)
        if self.vectors is not None:
            vectors = self.vectors.lookup(text.words)
            if self.config.rare_as_unknown:
                vectors[ids == 0] = 0
            columns["word_vectors"] = WordColumn(vectors)
        return columns

    def build_module(self, *, hidden_size: int, dropout: float) -> FeatureModule:
        from torch import nn

        from ner_core.layers import FeatureModule

        size = self.config.embedding_dim if self.vectors is None else self.vectors.embedding_dim
        embedding = None
        if self.has_table:
            embedding = nn.Embedding(len(self.word_hashes) + 1, size)
            nn.init.normal_(
                embedding.weight, std=(self.config.init_std or 0.1) if self.vectors is None else 0
            )
        return FeatureModule(self.forward, size, embedding=embedding)

    def forward(self, layers: Any, batch: Batch) -> Tensor:
        if layers.embedding is None:
            return batch["word_vectors"]
        trained = layers.embedding(batch["word_ids"])
        return trained if self.vectors is None else trained + batch["word_vectors"]

    def save(self, directory: Path, *, portable: bool) -> tuple[WordEmbeddingConfig, dict[str, Any]]:
        config, location = self.config, self.config.vectors
        if portable and self.vectors is not None and location != pretrained.BUNDLED_VECTORS:
            self.vectors.write(directory)
            location = IN_MODEL_DIRECTORY
            if config.vectors not in pretrained.VECTOR_NAMES:
                config = replace(config, vectors="custom")
        return config, {"vectors": location, "word_hashes": list(self.word_hashes)}

    @classmethod
    def load(cls, config: WordEmbeddingConfig, state: dict[str, Any], directory: Path) -> Self:
        vectors = None
        if state["vectors"] == IN_MODEL_DIRECTORY:
            vectors = Vectors.open(directory)
        elif state["vectors"]:
            vectors = pretrained.open_vectors(state["vectors"])
        return cls(config, vectors, state["word_hashes"])
