"""The format `doccano`: its JSONL export of a sequence labelling project.

Its editor counts UTF-16 units. By default it exports every text, and one that nobody has opened has the
same empty list as one that was checked and has no entity.
"""

from collections.abc import Iterator, Sequence

from ner_core.data.formats import fields, jsonl
from ner_core.data.formats.context import ReadContext, make_ambiguity_error
from ner_core.data.formats.fields import Record
from ner_core.data.formats.offsets import AnnotatedText
from ner_core.data.formats.source import logger
from ner_core.data.reader_options import format_option

MIN_TRAILING_PROBABILITY = 0.001  # of the run of empty records that ends a file, if they were checked
_EXPORT_KEYS = ("Comments", "annotation_approver")  # that only doccano itself writes


def is_record(record: Record) -> bool:
    """Return whether `record` has doccano's keys, or its list of `[start, end, type]`."""
    match fields.get_first(record, ("label", "labels")), record.get("entities"):
        case ([] | [[_, _, _], *_], _) | (_, [{"start_offset": _}, *_]):
            return "tokens" not in record
        case _, [] if "relations" in record:
            return "tokens" not in record
    return any(key in record for key in _EXPORT_KEYS)


def read_records(
    records: Sequence[tuple[int, Record]], context: ReadContext
) -> Iterator[tuple[int, AnnotatedText]]:
    """Yield the index and the document of each of `records`."""
    documents = list(jsonl.read_records(records, context))
    for index, document in documents:
        # Scripts write this layout too, in code points. And doccano's count of a CRLF varies.
        is_export = context.options.format == "doccano" or any(
            key in records[index][1] for key in _EXPORT_KEYS
        )
        document.default_unit = "utf-16" if is_export and "\r" not in document.text else None
    if context.options.empty_records is None:
        _check_empty_records([document for _, document in documents], context)
    return iter(documents)


def _check_empty_records(documents: list[AnnotatedText], context: ReadContext) -> None:
    """Annotators work in order, so an improbable run of empty records at the end was never opened."""
    is_empty = [not document.annotations[0] for document in documents if document.text.strip()]
    trailing_count = next(
        (count for count, value in enumerate(reversed(is_empty)) if not value), len(is_empty)
    )
    empty_count, leading_count = sum(is_empty), len(is_empty) - trailing_count
    empty_rate = (empty_count - trailing_count + 1) / (leading_count + 2)
    if empty_rate**trailing_count < MIN_TRAILING_PROBABILITY:
        cause = (
            f"the last {trailing_count:,} records have no spans, and doccano also exports unannotated texts"
        )
        readings = {
            "skip-trailing": f"annotation stopped after record {leading_count:,}",
            "skip": f"leave out all {empty_count:,} records without spans",
            "keep": "every text was checked",
        }
        raise make_ambiguity_error(cause, "empty_records", readings)
    if empty_count:
        message = "%s: records without spans, read as checked texts: %d; if nobody checked them, pass %s"
        logger.warning(message, context.name, empty_count, format_option("empty_records", "skip"))
