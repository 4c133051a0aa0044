"""Records from any container: each is assigned to a format by its keys, and read by that format's module."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

from ner_core.data.formats import bioc, doccano, fields, gliner, huggingface, jsonl, label_studio, prodigy
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.fields import Record
from ner_core.data.formats.offsets import AnnotatedText
from ner_core.data.formats.sequences import RawSequence, convert_sequences
from ner_core.data.formats.source import format_value
from ner_core.data.formats.spans import convert_documents
from ner_core.data.reader_options import RECORD_FORMATS, Column
from ner_core.data.types import Sentence
from ner_core.errors import InputError

type _Example = AnnotatedText | RawSequence
type _Reader = Callable[[Sequence[tuple[int, Record]], ReadContext], Iterable[tuple[int, _Example]]]

# Each reader gets all the records of its format with their lines. It yields an index into them for each
# example, because it may merge or skip records.
_READERS: dict[str, _Reader] = {
    "bioc": bioc.read_records,
    "doccano": doccano.read_records,
    "gliner": gliner.read_records,
    "huggingface": huggingface.read_records,
    "jsonl": jsonl.read_records,
    "label-studio": label_studio.read_records,
    "prodigy": prodigy.read_records,
}


def read(records: Iterable[tuple[int, Any]], context: ReadContext) -> list[Sentence]:
    """Read `records`, each with its line. A file may mix formats, as concatenated exports do."""
    requested_format = context.options.format if context.options.format in (*RECORD_FORMATS, "bioc") else None
    groups: dict[str, list[tuple[int, Record]]] = defaultdict(list)
    positions: dict[str, list[int]] = defaultdict(list)
    for position, (line, value) in enumerate(records):
        try:
            record = value if type(value) is dict else _convert_to_record(value)
        except InputError as error:
            context.reject_record(error, line)
            continue
        name = requested_format or _detect_format(record, context)
        groups[name].append((line, record))
        positions[name].append(position)
    if context.options.tag_column is not None:
        _check_tag_column(list(chain.from_iterable(groups.values())), context.options.tag_column)
    context.details["format"] = ", ".join(groups)
    ordered = [
        (positions[name][index], example)
        for name, group in groups.items()
        for index, example in _READERS[name](group, context)
    ]
    examples = [example for _, example in sorted(ordered, key=lambda pair: pair[0])]
    examples = _filter_empty_records(examples, context)
    tagged = iter(convert_sequences([item for item in examples if isinstance(item, RawSequence)], context))
    split = iter(convert_documents([item for item in examples if isinstance(item, AnnotatedText)], context))
    sentences: list[Sentence] = []
    for example in examples:
        if isinstance(example, AnnotatedText):
            sentences += next(split)
        elif sentence := next(tagged):
            sentences.append(sentence)
    return sentences


def _convert_to_record(value: Any) -> Record:
    match value:
        case [str(text), dict(annotations)]:  # spaCy's training tuple
            return annotations | {"text": text}
        case [str(text), list(spans)]:
            return {"text": text, "entities": spans}
        case [list(tokens), list(tags)]:
            return {"tokens": tokens, "ner_tags": tags}
    raise InputError(f"a record must be a JSON object, or a text and its entities, got {format_value(value)}")


def _detect_format(record: Record, context: ReadContext) -> str:
    if label_studio.is_record(record):
        return "label-studio"
    if prodigy.is_record(record) and not huggingface.is_record(record, context):
        return "prodigy"
    if bioc.is_record(record):
        return "bioc"
    if gliner.is_record(record):
        return "gliner"
    if huggingface.is_record(record, context):
        return "huggingface"
    return "doccano" if doccano.is_record(record) else "jsonl"


def _filter_empty_records(examples: list[_Example], context: ReadContext) -> list[_Example]:
    """Return `examples` without the texts that have no spans and that `empty_records` skips."""
    mode = context.options.empty_records
    if mode not in ("skip", "skip-trailing"):
        return examples
    indices = [
        index
        for index, example in enumerate(examples)
        if isinstance(example, RawSequence) or any(example.annotations)
    ]
    kept = (
        [examples[index] for index in indices] if mode == "skip" else examples[: max(indices, default=-1) + 1]
    )
    context.skipped["records without spans"] += len(examples) - len(kept)
    return kept


def _check_tag_column(records: list[tuple[int, Record]], column: Column) -> None:
    """A misspelt field name would otherwise make every record look unannotated."""
    if records and not any(str(column) in record or label_studio.is_record(record) for _, record in records):
        raise fields.make_missing_field_error("tag_column", column, records[0][1])
