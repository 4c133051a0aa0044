"""Pages from a PDF's text layer. A scanned page goes to OCR."""

import logging
import math
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ner_core.errors import InputError, MissingResource
from ner_core.invoices.document import Box, Page, Word, union_boxes
from ner_core.invoices.readers import limits, ocr

PDFIUM_LOCK = threading.RLock()  # pdfium is not thread-safe

_WORD = re.compile(r"[^\s\x00-\x1f\u200b\ufeff]+\x02?")  # pdfium writes a hyphen that ends a line as \x02
_REPLACEMENTS = str.maketrans(
    {"\x02": "-", "\xad": "-", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)
_MIN_TEXT_PAGE_WORDS = 10  # a scan may have a stamp or a page number as text
_MAX_LOGO_PIXELS = 300_000

logger = logging.getLogger("ner_core")


def read_pdf_pages(path: Path) -> list[Page]:
    """Return the pages of the PDF file `path`. Boxes are in points."""
    with PDFIUM_LOCK:
        try:
            with pdfium.PdfDocument(path.read_bytes()) as pdf:
                return _read_pages(pdf, path)
        except pdfium.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise InputError("the PDF is encrypted; save a copy without a password") from None
            raise InputError("the file is damaged or is not a PDF; get a new copy") from None


def _read_pages(pdf: pdfium.PdfDocument, path: Path) -> list[Page]:
    limits.check_limit(len(pdf), limits.MAX_PAGES, "pages")
    pages, scan_indices, character_count = [], [], 0
    for index, pdf_page in enumerate(pdf):
        text_layer = pdf_page.get_textpage()
        character_count += text_layer.count_chars()
        limits.check_limit(character_count, limits.MAX_CHARACTERS, "characters")
        pages.append(_read_text_layer(pdf_page, text_layer))
        if _is_scan(pdf_page, len(pages[-1].words)):
            scan_indices.append(index)
        pdf_page.close()
    try:
        for index in scan_indices:
            pdf_page = pdf[index]
            scale = ocr.LONG_SIDE_PIXELS / max(pdf_page.get_size())
            pages[index] = ocr.recognize_page(
                pdf_page.render(scale=scale).to_pil(), units_per_pixel=1 / scale
            )
    except MissingResource as error:
        if all(index in scan_indices or not page.words for index, page in enumerate(pages)):
            raise
        page_numbers = ", ".join(str(index + 1) for index in scan_indices)
        logger.warning("%s: skipped page %s: %s", path, page_numbers, error.cause)
    return pages


def _is_scan(pdf_page: pdfium.PdfPage, word_count: int) -> bool:
    if word_count >= _MIN_TEXT_PAGE_WORDS:
        return False
    images = pdf_page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
    pixel_count = max((math.prod(image.get_px_size()) for image in images), default=0)
    limits.check_limit(pixel_count, limits.MAX_PIXELS, "pixels in one image")
    if word_count:
        return pixel_count > _MAX_LOGO_PIXELS
    return raw.FPDFPage_CountObjects(pdf_page) > 0


def _read_text_layer(pdf_page: pdfium.PdfPage, text_layer: pdfium.PdfTextPage) -> Page:
    handle, rectangle = text_layer.raw, raw.FS_RECTF()
    codes = [raw.FPDFText_GetUnicode(handle, index) for index in range(text_layer.count_chars())]
    text = "".join([chr(code) if code < 0xD800 or 0xDFFF < code < 0x110000 else "\ufffd" for code in codes])
    word_spans = [match.span() for match in _WORD.finditer(text)]
    quarter_turns = _infer_quarter_turns(text_layer, [start for start, _ in word_spans])
    left, bottom, right, top = pdf_page.get_bbox()
    width, height = right - left, top - bottom

    def get_character_box(index: int) -> Box:
        raw.FPDFText_GetLooseCharBox(handle, index, rectangle)
        box = Box(rectangle.left - left, top - rectangle.top, rectangle.right - left, top - rectangle.bottom)
        for turn in range(quarter_turns):
            page_height = width if turn % 2 else height
            box = Box(page_height - box.bottom, box.left, page_height - box.top, box.right)
        return box

    words = tuple(
        Word(text[start:end].translate(_REPLACEMENTS), box)
        for word_start, word_end in word_spans
        for (start, end), box in _split_at_gaps(word_start, word_end, get_character_box)
    )
    rotation = (90 * quarter_turns - pdf_page.get_rotation()) % 360
    if quarter_turns % 2:
        return Page(height, width, words, rotation)
    return Page(width, height, words, rotation)


def _infer_quarter_turns(text_layer: pdfium.PdfTextPage, word_starts: list[int]) -> int:
    """Return the number of clockwise quarter turns that set most of a sample of the words upright."""
    sampled_starts = word_starts[:: 1 + len(word_starts) // 50]
    angles = (raw.FPDFText_GetCharAngle(text_layer.raw, start) for start in sampled_starts)
    counts = Counter(round(-angle / (math.pi / 2)) % 4 for angle in angles)
    return max(counts, key=counts.__getitem__, default=0)


def _split_at_gaps(
    start: int, end: int, get_character_box: Callable[[int], Box]
) -> Iterator[tuple[tuple[int, int], Box]]:
    """Yield the range and the box of each contiguous part of the characters from `start` to `end`.

    pdfium may insert no space where the text position jumps. For speed, the inner characters are examined
    only if the boxes of the first and the last indicate a jump.
    """
    first, last = get_character_box(start), get_character_box(end - 1)
    is_one_row = abs(last.bottom - first.bottom) < first.height / 2
    if is_one_row and 0 <= last.left - first.left <= first.height * (end - start - 1):
        box = Box(first.left, min(first.top, last.top), last.right, max(first.bottom, last.bottom))
        yield (start, end), box
        return
    boxes = [first]
    for index in range(start + 1, end):
        box, previous = get_character_box(index), boxes[-1]
        distance = math.dist((box.left, box.top), (previous.left, previous.top))
        if distance > 1.5 * max(previous.width, previous.height):
            yield (index - len(boxes), index), union_boxes(boxes)
            boxes = []
        boxes.append(box)
    yield (end - len(boxes), end), union_boxes(boxes)
