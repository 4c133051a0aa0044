"""From a file to words with boxes: a module for each format."""

from pathlib import Path

from ner_core.data.formats.source import add_error_location, read_text
from ner_core.errors import InputError
from ner_core.invoices.document import Document, Page
from ner_core.invoices.readers import limits
from ner_core.invoices.readers.image import IMAGE_SUFFIXES, read_image_pages
from ner_core.invoices.readers.json_words import parse_json_pages
from ner_core.invoices.readers.pdf import read_pdf_pages
from ner_core.invoices.readers.plain_text import parse_text_pages
from ner_core.paths import StrPath


def read_document(file: StrPath, *, encoding: str = "utf-8") -> Document:
    """Read `file` as a PDF, an image, JSON words or plain text, by its suffix. Text uses `encoding`."""
    path = Path(file)
    with add_error_location(path):
        byte_count = path.stat().st_size
        limits.check_limit(byte_count, limits.MAX_BYTES, "bytes")
        if not path.is_file():
            raise InputError("the path is not a file; pass the path of each document")
        if not byte_count:
            raise InputError("the file is empty")
        pages = _read_pages(path, encoding)
        if not any(page.words for page in pages):
            raise InputError("no text was found in the file")
    return Document(tuple(pages))


def _read_pages(path: Path, encoding: str) -> list[Page]:
    suffix = path.suffix.lower()
    if suffix == ".pdf":
        return read_pdf_pages(path)
    if suffix in IMAGE_SUFFIXES:
        return read_image_pages(path)
    if suffix == ".json":
        return parse_json_pages(read_text(path, encoding).removeprefix("\ufeff"))
    if suffix == ".txt":
        return parse_text_pages(read_text(path, encoding).removeprefix("\ufeff"))
    raise InputError(f"the file name must end in one of .pdf .json .txt {' '.join(IMAGE_SUFFIXES)}")
