"""A trained text model as users hold it: tag, evaluate and save."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, ClassVar, Unpack, overload

from ner_core import serialization
from ner_core.data.prediction import Prediction, PredictionList
from ner_core.data.reader_options import ReaderKeywords, ReaderOptions
from ner_core.data.splits import DatasetSource, load_evaluation_data
from ner_core.data.texts import batch_stream, get_row_labels, is_single_text, iterate_texts, select_texts
from ner_core.data.tokens import Splitter
from ner_core.data.types import Entity, Sentence
from ner_core.inference.predictor import Predictor
from ner_core.metrics import Scores, score_spans
from ner_core.origin import Origin
from ner_core.paths import StrPath, expand_user

if TYPE_CHECKING:
    from ner_core.models.base import Model

TOKENS_PER_CHUNK = 40_000  # encoded and decoded at once, which bounds the memory

logger = logging.getLogger("ner_core")


@dataclass(frozen=True, repr=False)
class Tagger:
    """A `model`, the `splitter` that tokenizes its input, and the `temperature` of its confidences."""

    task: ClassVar = "text"

    model: Model
    splitter: Splitter
    temperature: float = 1.0
    origin: Origin | None = None

    @classmethod
    def from_metadata(cls, model: Model, metadata: dict[str, Any]) -> Tagger:
        """Return the tagger that `save` stored as `model` and `metadata`."""
        splitter = Splitter(**metadata.get("splitter", {}))
        return cls(model, splitter, metadata.get("temperature", 1.0), Origin.from_metadata(metadata))

    @property
    def labels(self) -> list[str]:
        """The entity types that it tags."""
        return self.model.featurizer.labels

    def __repr__(self) -> str:
        return f"<Tagger of {', '.join(self.labels)}>"

    @overload
    def tag(self, texts: str, *, text_field: str | None = None) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def tag(
        self, texts: Mapping[str, Any], *, text_field: str | None = None
    ) -> Prediction | PredictionList: ...  # type: ignore[overload-overlap]
    @overload
    def tag(self, texts: Iterable[Any], *, text_field: str | None = None) -> PredictionList: ...
    def tag(self, texts: Iterable[Any], *, text_field: str | None = None) -> Prediction | PredictionList:
        """Find the entities of one text, or of each of many.

        Of a data frame, a dict, or each dict in `texts`, the field `text_field` is tagged: by default `text`.
        """
        source = select_texts(texts, text_field)
        predictions = self._tag_texts(iterate_texts(source, text_field))
        if is_single_text(source):
            return next(predictions)
        return PredictionList(predictions, get_row_labels(source))

    def stream(self, texts: Iterable[Any], *, text_field: str | None = None) -> Iterator[Prediction]:
        """As `tag`, lazily and in bounded memory. The first result needs only the first of `texts`."""
        for batch in batch_stream(iterate_texts(select_texts(texts, text_field), text_field)):
            yield from self._tag_texts(batch)

    def predict(self, sentences: Sequence[Sentence]) -> list[list[Entity]]:
        """Return the entities of each of `sentences`.

        A sentence of a column file keeps its tokens. One from raw text is tokenized again, because its reader
        also split it at the gold spans.
        """
        groups = [self._retokenize(sentence) for sentence in sentences]
        entity_lists = (entities for _, entities in self._find_entities(chain.from_iterable(groups)))
        return [list(chain.from_iterable(islice(entity_lists, len(group)))) for group in groups]

    def evaluate(self, labelled: DatasetSource, **reader_options: Unpack[ReaderKeywords]) -> Scores:
        """Score the entities of `labelled`, read with the `reader_options` of `ner_core.read`.

        Of a directory or a `DatasetDict` with splits, only test (else dev) counts.
        """
        sentences = load_evaluation_data(labelled, ReaderOptions(**reader_options))
        if unknown := sorted(
            {span.label for sentence in sentences for span in sentence.spans} - set(self.labels)
        ):
            logger.warning(
                "The model tags %s, so it misses every %s.", ", ".join(self.labels), ", ".join(unknown)
            )
        return score_spans([sentence.entities for sentence in sentences], self.predict(sentences))

    def save(self, directory: StrPath, *, half: bool = False) -> None:
        """Save the tagger in the new or empty `directory`. `half` stores the weights in 16 bits."""
        metadata = {
            "splitter": asdict(self.splitter),
            "temperature": self.temperature,
            "origin": self.origin and asdict(self.origin),
        }
        serialization.save_model(expand_user(directory), self.model, metadata, half=half)

    def _tag_texts(self, texts: Iterable[str]) -> Iterator[Prediction]:
        def split_texts() -> Iterator[Sentence]:
            for text in texts:
                yield from self.splitter.sentences(text)
                yield Sentence((), raw=text)  # marks the end of the text

        entities: list[Entity] = []
        for sentence, predicted in self._find_entities(split_texts()):
            entities += predicted
            if not sentence.tokens:
                yield Prediction(sentence.text, entities)
                entities = []

    def _retokenize(self, sentence: Sentence) -> list[Sentence]:
        if sentence.raw is None or not sentence.tokens:
            return [sentence]
        first, last = sentence.offsets[0][0], sentence.offsets[-1][1]
        return [
            replace(
                part,
                raw=sentence.raw,
                places=tuple((first + start, first + end) for start, end in part.offsets),
            )
            for part in self.splitter.sentences(sentence.raw[first:last])
        ]

    def _find_entities(self, sentences: Iterable[Sentence]) -> Iterator[tuple[Sentence, list[Entity]]]:
        predictor = Predictor(self.model, self.temperature)
        for chunk in _make_chunks(sentences):
            non_empty = [sentence for sentence in chunk if sentence.tokens]
            scored_spans = iter(predictor.predict_with_probabilities(non_empty) if non_empty else ())
            for sentence in chunk:
                spans = next(scored_spans) if sentence.tokens else []
                yield sentence, [sentence.make_entity(span, probability) for span, probability in spans]


def _make_chunks(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    chunk, token_count = [], 0
    for sentence in sentences:
        chunk.append(sentence)
        token_count += len(sentence.tokens) or 1
        if token_count >= TOKENS_PER_CHUNK:
            yield chunk
            chunk, token_count = [], 0
    yield chunk
