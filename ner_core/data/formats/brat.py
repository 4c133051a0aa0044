"""The format `brat`: `name.ann` has the spans of `name.txt`."""

import re

from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.offsets import AnnotatedText, RawSpan
from ner_core.data.formats.source import normalize_line_ends, read_text
from ner_core.data.formats.spans import build_span_sentences
from ner_core.data.types import Sentence
from ner_core.errors import InputError

SIGNATURE = re.compile(r"\s*T\d+\t\S+ \d+ \d+[;\t]")
_ENTITY = re.compile(r"T\S*\s+(\S+)[ \t](\d{1,12}[ \t]\d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\s(.*))?")
_OTHER_ANNOTATION = re.compile(r"[REAMN]\d+\s|[*#]")


def read(annotations: str, context: ReadContext) -> list[Sentence]:
    """Read `annotations`, the contents of `context.path`, and the text file beside it."""
    assert context.path
    text_path = context.path.with_suffix(".txt")
    if text_path == context.path or not text_path.is_file():
        raise InputError(f"brat needs both {text_path.stem}.ann and, beside it, the text in {text_path.name}")
    text = read_text(text_path, context.options.encoding)
    spans = []
    for number, line in enumerate(normalize_line_ends(annotations).split("\n"), 1):
        try:
            if entity := _ENTITY.fullmatch(line.strip()):
                spans.append(_parse_entity(entity, number))
            elif _OTHER_ANNOTATION.match(line):
                context.skipped["relations, events, attributes and notes"] += 1
            elif line.strip():
                raise InputError("this is not a brat line, such as T1<tab>Person 0 5<tab>Maria")
        except InputError as error:
            context.reject_record(error, number)
            return []
    return build_span_sentences([AnnotatedText(text, [spans])], context)


def _parse_entity(entity: re.Match[str], line: int) -> RawSpan:
    """Fragments are one entity if only white space separates them, which the quote then confirms."""
    label, offsets, quote = entity.groups()
    fragments = sorted(tuple(map(int, fragment.split())) for fragment in offsets.split(";"))
    if len(fragments) > 1 and quote is None:
        raise InputError("the span has fragments but does not quote their text")
    return RawSpan(fragments[0][0], fragments[-1][1], label, quote, line)
