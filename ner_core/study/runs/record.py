"""A run's record: a JSON file with its description, learning curve, scores and spans, and no corpus text."""

import base64
import json
import lzma
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any

from ner_core.data.types import Span
from ner_core.errors import InputError
from ner_core.files import write_text
from ner_core.paths import BUNDLED_ROOT, get_cache_directory
from ner_core.study.tasks.protocol import Predictions

RECORD_FORMAT = 1
COMMITTED_DIRECTORY = BUNDLED_ROOT / "data" / "records"
STATISTIC_PREFIX = "fact-"  # of the records that hold a cached statistic instead of a run


@dataclass(frozen=True, kw_only=True)
class Record:
    """The field names are the stored keys."""

    description: dict[str, Any]  # see `Run.description`
    curve: dict[str, list[float]]  # each field of `EpochMetrics`, by epoch
    scores: dict[str, dict[str, float]]  # by split, then by metric; from 0 to 100
    tokens: int  # labelled tokens per epoch
    machine: dict[str, Any]  # see `describe_environment`
    spans: str  # see `encode_predictions`
    format: int = RECORD_FORMAT

    def get_predictions(self, split: str = "test") -> Predictions:
        """Return the gold and predicted spans of the test split `split`."""
        return decode_predictions(self.spans)[split]

    def save(self, path: Path) -> None:
        """Write the record to `path`, with one field per line."""
        lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in asdict(self).items())
        write_text(path, "{" + ",\n ".join(lines) + "}\n")

    @classmethod
    def load(cls, path: Path) -> Record:
        """Read the record `path`. Raise `InputError` if it is corrupt or has a newer format."""
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] <= RECORD_FORMAT:
                return cls(**fields)
        except ValueError, KeyError, TypeError:
            raise InputError("the record is corrupt; delete it to retrain its run", path) from None
        raise InputError(f"record format {fields['format']} requires a newer release of ner-core", path)


def get_committed_path(record_id: str) -> Path:
    """Return the path that the record `record_id` has among the committed records."""
    return COMMITTED_DIRECTORY / f"{record_id}.json"


def get_cached_path(record_id: str) -> Path:
    """Return the path that the record `record_id` has in the user's cache."""
    return get_cache_directory("records") / f"{record_id}.json"


def list_committed_run_ids() -> list[str]:
    """Return the sorted ids of the committed runs."""
    record_ids = (path.stem for path in COMMITTED_DIRECTORY.glob("*.json"))
    return sorted(record_id for record_id in record_ids if not record_id.startswith(STATISTIC_PREFIX))


def find_record(record_id: str, retrain_before: float | None = None) -> Path | None:
    """Return the first path that `find_copies` yields for `record_id` and `retrain_before`, or None."""
    return next(find_copies(record_id, retrain_before), None)


def find_copies(record_id: str, retrain_before: float | None = None) -> Iterator[Path]:
    """Yield the committed copy of the record `record_id`, then the cached one unless it is truncated.

    With the timestamp `retrain_before`, yield only a cached copy that was not written before it.
    """
    committed_path, cached_path = get_committed_path(record_id), get_cached_path(record_id)
    if retrain_before is None and committed_path.exists():
        yield committed_path
    try:
        json.loads(cached_path.read_bytes())
    except FileNotFoundError, ValueError:
        return
    if retrain_before is None or cached_path.stat().st_mtime >= retrain_before:
        yield cached_path


def encode_predictions(predictions_by_split: Mapping[str, Predictions]) -> str:
    """Return `predictions_by_split` as JSON, compressed with xz and encoded in base64.

    The spans of a resampling unit are one flat list: start, end and label index of each.
    """
    labels = sorted(
        {
            span.label
            for predictions in predictions_by_split.values()
            for spans in (*predictions.gold, *predictions.predicted)
            for span in spans
        }
    )

    def flatten_spans(spans: Sequence[Span]) -> list[int]:
        return [value for start, end, label in spans for value in (start, end, labels.index(label))]

    splits = {
        split: [lengths, list(map(flatten_spans, gold)), list(map(flatten_spans, predicted))]
        for split, (lengths, gold, predicted) in predictions_by_split.items()
    }
    text = json.dumps([labels, splits], separators=(",", ":"))
    return base64.b64encode(lzma.compress(text.encode())).decode()


@cache
def decode_predictions(encoded: str) -> dict[str, Predictions]:
    """Return the predictions by split that `encode_predictions` stored in `encoded`."""
    labels, splits = json.loads(lzma.decompress(base64.b64decode(encoded)))

    def restore_spans(values: list[int]) -> list[Span]:
        return [Span(start, end, labels[index]) for start, end, index in batched(values, 3, strict=True)]

    return {
        split: Predictions(lengths, list(map(restore_spans, gold)), list(map(restore_spans, predicted)))
        for split, (lengths, gold, predicted) in splits.items()
    }
