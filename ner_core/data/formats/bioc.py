"""The format `bioc`, as XML or JSON: documents of passages, with offsets that count from the document."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any
from xml.parsers import expat

from ner_core.data.formats import fields
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.fields import Record
from ner_core.data.formats.offsets import AnnotatedText, RawSpan
from ner_core.data.formats.source import NoLabelsError, format_value
from ner_core.errors import InputError

XML_SIGNATURE = re.compile(r"\s*(?:<\?xml\s|<!DOCTYPE\s|<collection[\s>])")
_LIST_ELEMENTS = {"document", "passage", "sentence", "annotation", "location", "relation"}


def is_record(record: Record) -> bool:
    """Return whether `record` is a collection or a document of BioC JSON."""
    return isinstance(record.get("passages"), list) or isinstance(record.get("documents"), list)


def parse_xml(text: str) -> list[tuple[int, Record]]:
    """Return each document of the XML `text` with its line, in the layout of BioC JSON.

    Entity declarations are refused, and no DTD is loaded.
    """
    parser = expat.ParserCreate()
    parser.buffer_text = True
    stack: list[dict[str, Any]] = [{}]
    characters: list[str] = []

    def start_element(name: str, attributes: dict[str, str]) -> None:
        if len(stack) == 1 and name != "collection":
            raise NoLabelsError(f"the file is XML with the root <{name}>; only a BioC <collection> is read")
        stack.append({"line": parser.CurrentLineNumber, **attributes} if name != "collection" else {})
        characters.clear()

    def end_element(name: str) -> None:
        element = stack.pop()
        if name in _LIST_ELEMENTS:
            stack[-1].setdefault(f"{name}s", []).append(element)
        elif name == "infon":
            stack[-1].setdefault("infons", {})[element.get("key")] = "".join(characters)
        elif name in ("text", "offset"):
            stack[-1][name] = "".join(characters)
        elif len(stack) == 1:
            stack[0] = element

    def refuse_entity(*_: object) -> None:
        raise InputError("the XML declares an entity, which BioC does not use", line=parser.CurrentLineNumber)

    parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
    parser.CharacterDataHandler, parser.EntityDeclHandler = characters.append, refuse_entity
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        cause = f"the file is not valid XML: {expat.ErrorString(error.code)}"
        raise InputError(cause, line=error.lineno) from None
    except AttributeError, TypeError:  # an attribute has the name of a list of child elements
        raise InputError("the XML does not follow the BioC schema", line=parser.CurrentLineNumber) from None
    return [
        (_get_line(document, 1), {"passages": [], **document}) for document in stack[0].get("documents", [])
    ]


def read_records(
    records: Sequence[tuple[int, Record]], context: ReadContext
) -> Iterator[tuple[int, AnnotatedText]]:
    """Yield each passage of `records`, or each of its sentences, with the index of its record."""
    for index, (line, record) in enumerate(records):
        documents = record.get("documents", [record])
        for document in documents if isinstance(documents, list) else [documents]:
            try:
                texts = _parse_document(fields.check_list([document], "documents", dict)[0], line, context)
            except InputError as error:
                context.reject_record(error, line)
                continue
            for text in texts:
                yield index, text


def _get_children(element: Record, name: str) -> list[Record]:
    return fields.check_list(element.get(name) or [], name, dict)


def _get_line(element: Record, default: int) -> int:
    return line if isinstance(line := element.get("line"), int) else default


def _get_integer(element: Record, name: str, line: int) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,12}\s*", str(element.get(name))):
        raise InputError(f"`{name}` must be an integer, got {format_value(element.get(name))}", line=line)
    return int(element[name])


def _parse_document(document: Record, line: int, context: ReadContext) -> list[AnnotatedText]:
    """An annotation may be stored at any level, so each goes to the text that contains its offset."""
    passages = _get_children(document, "passages")
    elements = [document, *passages]
    texts: dict[int, AnnotatedText] = {}
    for passage in passages:
        sentences = _get_children(passage, "sentences")
        elements += sentences
        for element in [passage] if passage.get("text") else sentences:
            if isinstance(text := element.get("text"), str) and text:
                text_line = _get_line(element, line)
                texts[id(element)] = AnnotatedText(fields.check_unicode(text), [[]], text_line)
    starts = {
        id(item): _get_integer(item, "offset", _get_line(item, line))
        for item in elements
        if id(item) in texts
    }
    sorted_keys = sorted(starts, key=starts.__getitem__)
    for element in elements:
        context.skipped["relations"] += len(_get_children(element, "relations"))
        for annotation in _get_children(element, "annotations"):
            if (span := _parse_annotation(annotation, _get_line(annotation, line), context)) is None:
                continue
            owner = id(element)
            if owner not in texts:
                if not (count := bisect_right(sorted_keys, span.start, key=starts.__getitem__)):
                    raise InputError("the annotation is outside every passage", line=span.line)
                owner = sorted_keys[count - 1]
            shifted = span._replace(start=span.start - starts[owner], end=span.end - starts[owner])
            texts[owner].annotations[0].append(shifted)
    return list(texts.values())


def _parse_annotation(annotation: Record, line: int, context: ReadContext) -> RawSpan | None:
    infons = annotation.get("infons") if isinstance(annotation.get("infons"), dict) else None
    type_key = str(context.options.tag_column or "type")
    if not infons or not isinstance(label := infons.get(type_key), str) or not label.strip():
        raise InputError(f"the annotation has no infon {type_key!r}", line=line)
    if infons.get("CompositeRole") == "IndividualMention":  # BC5CDR also annotates the whole phrase
        context.skipped["parts of composite mentions"] += 1
        return None
    ranges = [
        (start := _get_integer(location, "offset", line), start + _get_integer(location, "length", line))
        for location in _get_children(annotation, "locations")
    ]
    if not ranges or ranges[0][0] == ranges[-1][1]:
        context.skipped["annotations of a whole document"] += 1
        return None
    quote = annotation.get("text") if isinstance(annotation.get("text"), str) else None
    if len(ranges) > 1 and not quote:
        raise InputError("the annotation has several locations but no text", line=line)
    return RawSpan(min(ranges)[0], max(ranges)[1], fields.check_unicode(label.strip()), quote or None, line)
