"""Sentences and entities: tokens, labelled spans, and their character offsets in a text."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from ner_core.data.tag_scheme import Span, spans_to_tags


@dataclass(frozen=True)
class Entity:
    """`text` is `sentence.text[start:end]`. Only a predicted entity has a confidence."""

    start: int
    end: int
    text: str
    label: str
    confidence: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Sentence:
    """Tokens and spans. If split from raw text, `raw` is that text and `places` has each token's offsets."""

    tokens: tuple[str, ...]
    spans: tuple[Span, ...] = ()
    raw: str | None = None
    places: tuple[tuple[int, int], ...] | None = None

    @cached_property
    def text(self) -> str:
        """The raw text if there is one, else the tokens joined by spaces."""
        return " ".join(self.tokens) if self.raw is None else self.raw

    @cached_property
    def offsets(self) -> tuple[tuple[int, int], ...]:
        """Each token's start and end in `text`."""
        if self.places is not None:
            return self.places
        starts = accumulate((len(token) + 1 for token in self.tokens), initial=0)
        return tuple((start, start + len(token)) for start, token in zip(starts, self.tokens, strict=False))

    @property
    def tags(self) -> list[str]:
        """BIO tags, whatever scheme the file had."""
        return spans_to_tags(self.spans, len(self.tokens))

    @property
    def entities(self) -> list[Entity]:
        """The spans, with character offsets in `text`."""
        return [self.make_entity(span) for span in self.spans]

    def make_entity(self, span: Span, confidence: float | None = None) -> Entity:
        """Convert the token indices of `span` to character offsets, and attach `confidence`."""
        start, end = self.offsets[span.start][0], self.offsets[span.end - 1][1]
        return Entity(start, end, self.text[start:end], span.label, confidence)
