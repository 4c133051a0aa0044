"""The candidate model of TL 4.1: an optional segment filter, then a character tagger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

from ner_core.inference.predictor import Predictor, ScoredSpan
from ner_core.invoices.candidates import Candidate
from ner_core.invoices.document import Document
from ner_core.invoices.segments import Segment, segment
from ner_core.models.base import Model

MIN_SPAN_PROBABILITY = 0.01  # of a candidate
SEGMENTS_PER_CHUNK = 1000  # bounds the memory of the encoded characters


@dataclass(frozen=True)
class SegmentTagger:
    """Tags each segment of a document independently of the others.

    Attributes:
        model: The character tagger.
        temperature: Divides the tagger's scores before span probabilities are computed.
        segment_filter: A classifier that selects the segments to tag. It takes longer than the tagging that
            it saves, so only the study uses one, and `Extractor.save` does not store it.
    """

    model: Model
    temperature: float = 1.0
    segment_filter: Model | None = None

    @property
    def fields(self) -> Sequence[str]:
        """The fields that `model` tags."""
        return self.model.featurizer.labels

    def find_candidates(self, documents: Sequence[Document]) -> list[list[Candidate]]:
        """Return a candidate for each span that `find_spans` yields, for each of `documents`."""
        segments: list[Segment] = []
        document_indices: list[int] = []
        for document_index, document in enumerate(documents):
            document_segments = segment(document)
            segments += document_segments
            document_indices += [document_index] * len(document_segments)

        candidates: list[list[Candidate]] = [[] for _ in documents]
        for segment_index, span, probability in self.find_spans(segments):
            document_index = document_indices[segment_index]
            if offsets := segments[segment_index].get_offsets(span.start, span.end):
                text = segments[segment_index].text[span.start : span.end].strip()
                page, box = documents[document_index].locate(offsets)
                candidates[document_index].append(
                    Candidate(span.label, text, probability, page, box, offsets)
                )
        return candidates

    def find_spans(self, segments: Sequence[Segment]) -> Iterator[ScoredSpan]:
        """Yield each span that reaches `MIN_SPAN_PROBABILITY`. Its `sentence_index` indexes `segments`."""
        predictor = Predictor(self.model, self.temperature)
        for chunk in batched(range(len(segments)), SEGMENTS_PER_CHUNK, strict=False):
            sentences = {index: segments[index].to_sentence() for index in chunk}
            indices = list(chunk)
            if self.segment_filter:
                filter_spans = Predictor(self.segment_filter).predict_spans(list(sentences.values()))
                indices = [index for index, spans in zip(chunk, filter_spans, strict=True) if spans]
            if not indices:
                continue
            selected = [sentences[index] for index in indices]
            for index, span, probability in predictor.find_spans_above_threshold(
                selected, MIN_SPAN_PROBABILITY
            ):
                yield ScoredSpan(indices[index], span, probability)
