"""The interface between a model and field selection: documents in, scored candidates out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ner_core.invoices.document import Box, Document


@dataclass(frozen=True)
class Candidate:
    """A text in a document that may be the value of `field`."""

    field: str
    text: str  # as printed
    confidence: float  # from 0 to 1
    page: int
    box: Box
    offsets: tuple[int, ...] = ()  # of its characters in `Document.text`, without white space


class CandidateModel(Protocol):
    """Proposes and scores candidates. It gets whole documents, so it may use any word or box on a page.

    A model that rescores the candidates of another model holds that model and has this same interface.
    """

    @property
    def fields(self) -> Sequence[str]:
        """The fields for which it proposes candidates."""

    def find_candidates(self, documents: Sequence[Document]) -> list[list[Candidate]]:
        """Return the candidates of each of `documents`. Their order breaks ties in confidence."""
