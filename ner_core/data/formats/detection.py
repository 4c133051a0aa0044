"""Recognition of a file's format by its signature, and dispatch to the module that reads it."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from ner_core.data.formats import (
    bioc,
    brat,
    columns,
    conll2012,
    conllu,
    iob,
    json_records,
    pubtator,
    records,
    webanno,
)
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.source import decode_text, normalize_line_ends
from ner_core.data.types import Sentence
from ner_core.errors import InputError

_SAMPLE_LENGTH = 100_000
_ZLIB_HEADERS = (b"\x78\x9c", b"\x78\xda", b"\x78\x01")
_BINARY_MODULES = {"parquet": "parquet", "spacy": "docbin"}  # imported on use, with their libraries
_TEXT_READERS: dict[str, Callable[[str, ReadContext], list[Sentence]]] = {
    "brat": brat.read,
    "conll": columns.read,
    "conll2012": conll2012.read,
    "conllu": conllu.read,
    "iob": iob.read,
    "pubtator": pubtator.read,
    "webanno": webanno.read,
}


def read_data(data: bytes, path: Path, context: ReadContext) -> list[Sentence]:
    """Read `data`, the contents of `path`: in the format that the options name, or else in its own."""
    requested = context.options.format
    if name := requested if requested in _BINARY_MODULES else _detect_binary_format(data):
        context.details["format"] = name
        return import_module(f"{__package__}.{_BINARY_MODULES[name]}").read(data, context)
    text = decode_text(data, context.options.encoding).removeprefix("\ufeff")
    if (not text or text.isspace()) and path.suffix != ".ann" and requested != "brat":
        raise InputError("the file is empty")
    name = requested if requested in _TEXT_READERS else _detect_text_format(text, path)
    if name == "xml":
        return records.read(bioc.parse_xml(text), context)
    if name == "json":
        return records.read(json_records.parse_records(normalize_line_ends(text), context), context)
    if requested not in (None, name):
        name = "conll"  # only a table can still hold records of the requested format
    context.details["format"] = name
    return _TEXT_READERS[name](text, context)


def _detect_binary_format(data: bytes) -> str | None:
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return "parquet"
    return "spacy" if data.startswith(_ZLIB_HEADERS) else None


def _detect_text_format(text: str, path: Path) -> str:
    """Return the format or container whose signature `text` has. A table has none, so it is the default."""
    sample = normalize_line_ends(text[:_SAMPLE_LENGTH])
    has_json_name = re.search(r"\.jsonl?(?:\.\w+)?$", path.name)
    if path.suffix == ".ann" or brat.SIGNATURE.match(sample):
        return "brat"
    if json_records.SIGNATURE.match(text) or (has_json_name and text[0] in "[{`"):
        return "json"
    if bioc.XML_SIGNATURE.match(sample):
        return "xml"
    if webanno.SIGNATURE.match(sample):
        return "webanno"
    if pubtator.SIGNATURE.match(sample):
        return "pubtator"
    if conll2012.SIGNATURE.search(sample, 0, 5000):
        return "conll2012"
    if conllu.SIGNATURE.match(sample):
        return "conllu"
    return "iob" if iob.is_iob(sample) else "conll"
