"""The format `gliner`: `tokenized_text`, and `ner` as the first token, the last token and the type."""

from collections.abc import Iterator, Sequence

from ner_core.data.formats import fields
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.fields import Record
from ner_core.data.formats.offsets import AnnotatedText
from ner_core.errors import InputError


def is_record(record: Record) -> bool:
    """Return whether `record` has GLiNER's two fields."""
    return "tokenized_text" in record and "ner" in record


def read_records(
    records: Sequence[tuple[int, Record]], context: ReadContext
) -> Iterator[tuple[int, AnnotatedText]]:
    """Yield the index and the document of each of `records`."""
    token_key = str(context.options.token_column or "tokenized_text")
    span_key = str(context.options.tag_column or "ner")
    for index, (line, record) in enumerate(records):
        try:
            tokens = fields.check_tokens(record.get(token_key))
            items = fields.check_list(record.get(span_key), "spans", list, dict)
            spans = [span for item in items for span in fields.parse_spans(item)]
        except InputError as error:
            context.reject_record(error, line)
            continue
        text = " ".join(tokens)
        yield index, AnnotatedText(text, [spans], line, "tokens-inclusive", tokens, is_unit_fixed=True)
