"""From a file to its fields: read the document, find candidates, and select one for each field."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any, ClassVar

from ner_core import serialization
from ner_core.errors import InputError
from ner_core.invoices.candidates import CandidateModel
from ner_core.invoices.document import Document
from ner_core.invoices.extraction import Extraction, get_values
from ner_core.invoices.ground_truth import LabelledDocument, read_ground_truth
from ner_core.invoices.parsers import infer_locale
from ner_core.invoices.readers import read_document
from ner_core.invoices.scoring import score_fields
from ner_core.invoices.segment_tagger import SegmentTagger
from ner_core.invoices.selection import Fields, select_fields
from ner_core.metrics import Scores
from ner_core.models.base import Model
from ner_core.origin import Origin
from ner_core.paths import BUNDLED_ROOT, StrPath, expand_user

SAMPLE_PATH = BUNDLED_ROOT / "data" / "sample" / "invoice.pdf"


@dataclass(frozen=True, repr=False)
class Extractor[M: CandidateModel = SegmentTagger]:
    """Extracts the fields of invoices from the candidates that `candidate_model` proposes."""

    task: ClassVar = "invoice"

    candidate_model: M
    origin: Origin | None = None

    @staticmethod
    def from_metadata(model: Model, metadata: dict[str, Any]) -> Extractor:
        """Return the extractor that `save` stored as `model` and `metadata`."""
        return Extractor(SegmentTagger(model, metadata["temperature"]), Origin.from_metadata(metadata))

    def __repr__(self) -> str:
        return f"<Extractor of {', '.join(self.candidate_model.fields)}>"

    def extract(self, file: StrPath, *, encoding: str = "utf-8") -> Extraction:
        """Return the fields of one invoice.

        Args:
            file: A PDF, an image, JSON words or plain text. The name `sample` is the bundled invoice.
            encoding: Of a text or JSON file.
        """
        if not isinstance(file, str | PathLike):
            raise InputError(f"`file` must be the path of one file, got a {type(file).__name__}")
        path = SAMPLE_PATH if file == "sample" else expand_user(file)
        document = read_document(path, encoding=encoding)
        (fields,) = self.extract_fields([document])
        return Extraction(str(file), fields, path, document)

    def extract_fields(self, documents: Sequence[Document]) -> list[Fields]:
        """Return the fields of each of `documents`. One call for many is faster than a call for each."""
        candidate_lists = self.candidate_model.find_candidates(documents)
        return [
            select_fields(candidates, infer_locale(document.text))
            for candidates, document in zip(candidate_lists, documents, strict=True)
        ]

    def evaluate(self, books: StrPath | Sequence[LabelledDocument]) -> Scores:
        """Return the F1 of normalised values. `books` is a ground-truth CSV, or its rows."""
        rows = read_ground_truth(books) if isinstance(books, str | PathLike) else books
        predictions = (get_values(self.extract_fields([row.read_document()])[0]) for row in rows)
        return score_fields((row.ground_truth for row in rows), predictions)

    def save(self: Extractor[SegmentTagger], directory: StrPath, *, half: bool = False) -> None:
        """Save the extractor in the new or empty `directory`. `half` stores the weights in 16 bits."""
        metadata = {
            "kind": self.task,
            "temperature": self.candidate_model.temperature,
            "origin": self.origin and asdict(self.origin),
        }
        serialization.save_model(expand_user(directory), self.candidate_model.model, metadata, half=half)
