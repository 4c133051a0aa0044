"""The format `prodigy`: the output of `prodigy db-out`.

A binary task asks about one span and says nothing of the rest of its text, so it is not read. The spans of
one annotator's tasks on one input are merged, as Prodigy merges them for training.
"""

from collections.abc import Iterator, Sequence

from ner_core.data.formats import fields
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.fields import Record
from ner_core.data.formats.offsets import AnnotatedText, RawSpan
from ner_core.errors import InputError

_BINARY_INTERFACES = ("ner", "spans", "classification")


def is_record(record: Record) -> bool:
    """Return whether `record` has an answer of Prodigy's."""
    return record.get("answer") in ("accept", "reject", "ignore")


def read_records(
    records: Sequence[tuple[int, Record]], context: ReadContext
) -> Iterator[tuple[int, AnnotatedText]]:
    """Yield a document for each input with an accepted and complete annotation, and its first index."""
    inputs: dict[tuple[str, str], tuple[int, dict[str, list[RawSpan]]]] = {}
    for index, (line, record) in enumerate(records):
        if record.get("answer", "accept") != "accept":
            context.skipped["rejected or ignored records"] += 1
            continue
        if record.get("_is_binary", record.get("_view_id") in _BINARY_INTERFACES):
            context.skipped["binary records, which do not mark every entity"] += 1
            continue
        try:
            text = fields.get_text(record, context)
            items = fields.get_span_items(record, context) or []
            accepted = [item for item in items if not fields.is_rejected(item)]
            spans = [span._replace(line=line) for item in accepted for span in fields.parse_spans(item)]
        except InputError as error:
            context.reject_record(error, line)
            continue
        context.skipped["rejected spans"] += len(items) - len(accepted)
        _, annotations = inputs.setdefault((str(record.get("_input_hash", index)), text), (index, {}))
        annotator = str(record.get("_annotator_id", ""))
        # Without a named session, the ID is the time at which the server started.
        annotations.setdefault("" if _is_timestamp(annotator) else annotator, []).extend(spans)
    for (_, text), (index, annotations) in inputs.items():
        yield index, AnnotatedText(text, list(annotations.values()), records[index][0], is_unit_fixed=True)


def _is_timestamp(annotator: str) -> bool:
    return annotator.replace("-", "").replace("_", "").isdecimal()
