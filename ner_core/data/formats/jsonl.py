"""The format `jsonl`: records with a text and its spans, as `ner tag` writes them and as spaCy takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ner_core.data.formats import fields
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.fields import Record
from ner_core.data.formats.offsets import AnnotatedText
from ner_core.data.prediction import Prediction
from ner_core.data.types import Sentence
from ner_core.errors import InputError


def read_records(
    records: Sequence[tuple[int, Record]], context: ReadContext
) -> Iterator[tuple[int, AnnotatedText]]:
    """Yield the index and the document of each of `records` that is annotated."""
    for index, (line, record) in enumerate(records):
        try:
            document = _parse_record(record, line, context)
        except InputError as error:
            context.reject_record(error, line)
            continue
        if document:
            yield index, document
        else:
            context.skipped["records that nobody annotated"] += 1


def format_record(prediction: Prediction, tokenized: Sentence | None) -> str:
    """Return a line of JSON for `prediction`. With `tokenized`, it also has `tokens` and `ner_tags`."""
    if tokenized:
        prediction = replace(prediction, fields={"tokens": tokenized.tokens, "ner_tags": tokenized.tags})
    return prediction.to_json() + "\n"


def _parse_record(record: Record, line: int, context: ReadContext) -> AnnotatedText | None:
    tokens = None
    if token_key := fields.get_token_key(record, context):
        value = record[token_key]
        if isinstance(value, list) and value and all(isinstance(token, str) and token for token in value):
            tokens = fields.check_tokens(value)
    if tokens and (context.options.token_column or not isinstance(record.get("text"), str)):
        text, default_unit = " ".join(tokens), None
    else:
        text, default_unit = fields.get_text(record, context), "code-points"
    if (items := fields.get_span_items(record, context)) is None:
        return None
    accepted = [item for item in items if not fields.is_rejected(item)]
    context.skipped["rejected spans"] += len(items) - len(accepted)
    spans = [span for item in accepted for span in fields.parse_spans(item, text)]
    return AnnotatedText(text, [spans], line, default_unit, tokens)
