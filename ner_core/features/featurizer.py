"""From sentences to arrays, once, so that an epoch does no work on strings."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from ner_core.data.tag_scheme import TagScheme, build_tag_set, spans_to_tags
from ner_core.data.tokens import normalize_token
from ner_core.data.types import Sentence
from ner_core.features.base import Feature, IndexedText
from ner_core.features.batch import EncodedDataset
from ner_core.features.vectors import zero_digits
from ner_core.ops.ragged import Ragged


@dataclass(frozen=True, kw_only=True)
class Featurizer:
    """A model's entity types, tag scheme and `features`, by name."""

    labels: list[str]
    scheme: TagScheme
    features: dict[str, Feature]
    zero_digits: bool  # vocabularies treat every digit as 0
    normalize_unicode: bool = True  # tokens pass through `normalize_token`

    @cached_property
    def tags(self) -> list[str]:
        return build_tag_set(self.labels, self.scheme)

    def extend_vocabulary(self, sentences: Iterable[Sentence]) -> Featurizer:
        """Return a featurizer with ids for the words and characters of `sentences`, after the old ids."""
        token_counts = Counter(chain.from_iterable(sentence.tokens for sentence in sentences))
        form_counts: Counter[str] = Counter()
        forms = self._get_forms(self._normalize_tokens(token_counts))
        for form, count in zip(forms, token_counts.values(), strict=True):
            form_counts[form] += count
        features = {name: feature.extend_vocabulary(form_counts) for name, feature in self.features.items()}
        return replace(self, features=features)

    def encode(
        self, sentences: Sequence[Sentence], *, use_cache: bool = True, device: str = "cpu"
    ) -> EncodedDataset:
        """Return the features' inputs for `sentences`. An encoder runs on `device`.

        `use_cache` stores contextual features on disk, which suits a corpus and not a stream of text.
        """
        token_sequences = [sentence.tokens for sentence in sentences]
        tokens = list(chain.from_iterable(token_sequences))
        indices = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
        words = self._normalize_tokens(indices)
        text = IndexedText(
            sentences=token_sequences,
            words=words,
            forms=self._get_forms(words),
            word_indices=np.fromiter(map(indices.__getitem__, tokens), np.int64, len(tokens)),
            use_cache=use_cache,
            device=device,
        )
        columns = {
            name: column
            for feature in self.features.values()
            for name, column in feature.encode(text).items()
        }
        return EncodedDataset(Ragged(np.array(list(map(len, token_sequences)))), text.word_indices, columns)

    def encode_tags(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """Return each token's gold tag id. A span whose type is not in `labels` is tagged O."""
        ids = {tag: index for index, tag in enumerate(self.tags)}
        tags = (spans_to_tags(sentence.spans, len(sentence.tokens), self.scheme) for sentence in sentences)
        return np.array([ids.get(tag, 0) for tag in chain.from_iterable(tags)], np.int64)

    def _normalize_tokens(self, tokens: Iterable[str]) -> list[str]:
        return list(map(normalize_token, tokens) if self.normalize_unicode else tokens)

    def _get_forms(self, words: list[str]) -> list[str]:
        return list(map(zero_digits, words)) if self.zero_digits else words
