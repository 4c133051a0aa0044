"""Entity tagging on a corpus of sentences."""

from dataclasses import dataclass

from ner_core.data.corpus import Corpus
from ner_core.data.splits import partition_sentences, sample_sentences
from ner_core.data.types import Sentence
from ner_core.models.base import Model
from ner_core.study.tasks.protocol import Predictions, predict_examples


@dataclass(frozen=True)
class TextTask:
    """Implements `Task`. A fraction counts sentences, and so does the bootstrap."""

    corpus: Corpus

    @property
    def name(self) -> str:
        return self.corpus.name

    @property
    def test_splits(self) -> tuple[str, ...]:
        return self.corpus.test_splits

    @property
    def substitutions(self) -> tuple[str, ...]:
        return ("generated sample",) if self.corpus.is_sample else ()

    def describe(self) -> dict[str, object]:
        return self.corpus.describe()

    def load_examples(
        self, split: str, fraction: float = 100, seed: int = 0, *, sequence_classification: bool = False
    ) -> list[Sentence]:
        return sample_sentences(self.corpus.split(split), fraction, seed)

    def load_unlabelled_examples(self, fraction: float, seed: int) -> list[Sentence]:
        remainder, _ = partition_sentences(self.corpus.split("train"), fraction, seed)
        return [Sentence(sentence.tokens) for sentence in remainder]

    def predict_split(self, model: Model, split: str) -> Predictions:
        return predict_examples(model, self.corpus.split(split))
