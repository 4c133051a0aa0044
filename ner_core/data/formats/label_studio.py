"""The format `label-studio`: its JSON, JSON-MIN and CSV exports, and tasks with pre-annotations.

JSON has one record for each task. JSON-MIN and CSV have one for each annotation, with the task's data and
each control's spans as fields. There, a checked task without entities has an `annotation_id` and no spans.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ner_core.data.formats import fields, offsets
from ner_core.data.formats.context import ReadContext, ReadingError, make_ambiguity_error
from ner_core.data.formats.fields import Record
from ner_core.data.formats.offsets import AnnotatedText, RawSpan
from ner_core.data.formats.source import NoLabelsError, format_value, logger
from ner_core.data.prediction import Prediction
from ner_core.errors import InputError

FLAT_KEY = "annotation_id"
_ANNOTATION_KEYS = ("annotations", "completions")
METADATA_KEYS = {
    FLAT_KEY,
    "id",
    "annotator",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "history",
}
_SAMPLE_TASKS = 50  # whose quotes select the text field


@dataclass
class _Task:
    index: int
    line: int
    data: Record
    annotations: list[list[RawSpan]] = field(default_factory=list)


def is_record(record: Record) -> bool:
    """Return whether `record` is a task, or a row of a flat export."""
    if FLAT_KEY in record:
        return "annotator" in record or "lead_time" in record
    return isinstance(record.get("data"), dict) and ("text" not in record or "annotations" in record)


def read_records(
    records: Sequence[tuple[int, Record]], context: ReadContext
) -> Iterator[tuple[int, AnnotatedText]]:
    """Yield a document for each annotated task of `records`, and the index of its first record."""
    # An export has `annotations` in every task. A file for import may have only predictions.
    is_import = not context.is_in_directory and all(
        "predictions" in record and fields.get_first(record, _ANNOTATION_KEYS) is None
        for _, record in records
    )
    if is_import:
        logger.warning("%s: it has no annotations, so its predictions are read", context.name)
    tasks: dict[tuple[str, ...] | int, _Task] = {}
    for index, (line, record) in enumerate(records):
        try:
            if isinstance(record.get("data"), dict):
                annotations = _parse_task(
                    record, ("predictions",) if is_import else _ANNOTATION_KEYS, context
                )
                tasks[index] = _Task(index, line, record["data"], annotations)
                continue
            annotations = _parse_row(record, context)
        except InputError as error:
            context.reject_record(error, line)
            continue
        data = {key: value for key, value in record.items() if key not in METADATA_KEYS}
        # Another project may reuse the ID, so the longest text is part of the key.
        longest = max((value for value in data.values() if isinstance(value, str)), key=len, default="")
        task_key = (str(record["id"]), longest) if "id" in record else index
        tasks.setdefault(task_key, _Task(index, line, data)).annotations += annotations
    annotated = [task for task in tasks.values() if task.annotations]
    context.skipped["records that nobody annotated"] += len(tasks) - len(annotated)
    control = context.options.tag_column
    if control is not None and annotated and not any(any(task.annotations) for task in annotated):
        raise ReadingError(f"`tag_column` must name a control that has spans, got {control!r}")
    text_key = _select_text_key(annotated, context)
    for task in annotated:
        try:
            text = _get_text(task, text_key)
        except InputError as error:
            context.reject_record(error, task.line)
            continue
        yield task.index, AnnotatedText(text, task.annotations, task.line)


def format_task(prediction: Prediction) -> str:
    """Return a task with `prediction` as its pre-annotation, for the controls `label` and `text`."""
    results = []
    for number, entity in enumerate(prediction.entities, 1):
        value = {"start": entity.start, "end": entity.end, "text": entity.text, "labels": [entity.label]}
        result = {
            "id": f"e{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": value,
        }
        results.append(result if entity.confidence is None else result | {"score": entity.confidence})
    annotation: dict[str, Any] = {"model_version": "ner-core", "result": results}
    if confidences := [entity.confidence for entity in prediction.entities if entity.confidence is not None]:
        annotation["score"] = min(confidences)
    return json.dumps(
        {"data": prediction.merge_fields({"text": prediction.text}), "predictions": [annotation]}
    )


def _parse_task(task: Record, keys: tuple[str, ...], context: ReadContext) -> list[list[RawSpan]]:
    """Return the spans of each annotation under `keys`: of those marked as the ground truth, if any are."""
    annotations = fields.check_list(fields.get_first(task, keys) or [], "annotations", dict)
    submitted = [item for item in annotations if not (item.get("was_cancelled") or item.get("skipped"))]
    control = context.options.tag_column
    span_lists = []
    for annotation in [item for item in submitted if item.get("ground_truth")] or submitted:
        results = fields.check_list(annotation.get("result"), "results", dict)
        values = [
            result.get("value")
            for result in results
            if result.get("type", "labels") == "labels" and control in (None, result.get("from_name"))
        ]
        context.skipped["results that are not spans"] += len(results) - len(values)
        span_lists.append([span for value in values for span in fields.parse_spans(value)])
    return span_lists


def _parse_row(row: Record, context: ReadContext) -> list[list[RawSpan]]:
    """Return the one annotation of `row`, with the spans of every control, or no annotation."""
    control = context.options.tag_column
    items = [
        item
        for key, value in row.items()
        if isinstance(value, list) and control in (None, key)
        for item in value
        if isinstance(item, dict) and "labels" in item
    ]
    if not items and row.get(FLAT_KEY) in (None, ""):
        return []
    return [[span for item in items for span in fields.parse_spans(item)]]


def _select_text_key(tasks: list[_Task], context: ReadContext) -> str | None:
    """Return the data field whose text matches the most quotes. `text` is preferred among equals."""
    if (column := context.options.token_column) is not None:
        if tasks and not any(str(column) in task.data for task in tasks):
            raise fields.make_missing_field_error("token_column", column, tasks[0].data)
        keys = [str(column)]
    else:
        sample = [task for task in tasks if any(task.annotations)][:_SAMPLE_TASKS] or tasks[:_SAMPLE_TASKS]
        keys = list({key: 0 for task in sample for key, value in task.data.items() if isinstance(value, str)})
        if len(keys) > 1:
            match_counts = {key: sum(_matches_quotes(task, key) for task in sample) for key in keys}
            keys = [key for key in keys if match_counts[key] == max(match_counts.values())]
        if "text" in keys:
            keys = ["text"]
        if len(keys) > 1:
            samples = {key: format_value(sample[0].data.get(key)) for key in keys}
            raise make_ambiguity_error("several fields could hold the text", "token_column", samples)
    if keys:
        context.details["text column"] = repr(keys[0])
    return keys[0] if keys else None


def _matches_quotes(task: _Task, key: str) -> bool:
    if not isinstance(text := task.data.get(key), str):
        return False
    spans = max(task.annotations, key=len)
    document = AnnotatedText(text.encode(errors="replace").decode(), [spans])
    return offsets.find_quoted_unit(document, spans) is not None


def _get_text(task: _Task, key: str | None) -> str:
    texts = [value for value in task.data.values() if isinstance(value, str)]
    if isinstance(text := task.data.get(key or ""), str):
        return fields.check_unicode(text)
    if len(texts) == 1:  # a task of another project
        return fields.check_unicode(texts[0])
    raise NoLabelsError(f"the task needs the text {key or 'text'!r}, and has {fields.format_keys(task.data)}")
