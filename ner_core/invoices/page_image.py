"""Rendering a page as an image, with labelled boxes on it."""

from collections.abc import Iterable
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image, ImageDraw, ImageOps

from ner_core.invoices.document import Box, Document, Page
from ner_core.invoices.readers.image import IMAGE_SUFFIXES
from ner_core.invoices.readers.pdf import PDFIUM_LOCK

_LONG_SIDE_PIXELS = 1100
_LABEL_MARGIN_PIXELS = 120  # labels are drawn in a margin on the right, where they cover no text
_BOX_COLOR = "#D55E00"


def render_page(
    document: Document, page_number: int, boxes: Iterable[tuple[str, Box]], path: Path | None = None
) -> Image.Image:
    """Return an upright image of one page.

    Args:
        document: The words of the pages.
        page_number: From 1.
        boxes: The boxes to draw, each after its label, which may be empty.
        path: The document's file. Unless it is a PDF or an image, the page is drawn from its words.
    """
    page = document.pages[page_number - 1]
    scale = _LONG_SIDE_PIXELS / max(page.width, page.height)
    width, height = max(round(page.width * scale), 1), max(round(page.height * scale), 1)
    if path and path.is_file() and (original := _load_page_image(path, page_number - 1)):
        image = original.rotate(-page.rotation, expand=True, fillcolor="white").resize((width, height))
    else:
        image = _draw_words(page, scale, (width, height))
    boxes = sorted(boxes, key=lambda labelled_box: labelled_box[1].top)
    if any(label for label, _ in boxes):
        image = ImageOps.expand(image, (0, 0, _LABEL_MARGIN_PIXELS, 0), "white")
    draw, label_y = ImageDraw.Draw(image, "RGBA"), 0.0
    for label, box in boxes:
        left, top, right, bottom = (scale * coordinate for coordinate in box)
        draw.rectangle((left - 2, top - 1, right + 2, bottom + 1), f"{_BOX_COLOR}22", _BOX_COLOR)
        if label:
            label_y = max(label_y + 15, bottom + 1)
            draw.line((right + 2, bottom + 1, width - 20, bottom + 1, width, label_y), f"{_BOX_COLOR}66")
            draw.text((width + 4, label_y), label, _BOX_COLOR, font_size=13, anchor="lm")
    return image


def _load_page_image(path: Path, page_index: int) -> Image.Image | None:
    if path.suffix.lower() == ".pdf":
        with PDFIUM_LOCK, pdfium.PdfDocument(path.read_bytes()) as pdf:
            page = pdf[page_index]
            return page.render(scale=_LONG_SIDE_PIXELS / max(page.get_size())).to_pil().convert("RGB")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        with Image.open(path) as image:
            image.seek(page_index)
            upright = ImageOps.exif_transpose(image).convert("RGB")
            return ImageOps.contain(upright, (_LONG_SIDE_PIXELS, _LONG_SIDE_PIXELS))
    return None


def _draw_words(page: Page, scale: float, size: tuple[int, int]) -> Image.Image:
    image = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(image)
    for text, box in page.words:
        font_size = min(0.85 * box.height, 1.9 * box.width / len(text)) * scale
        draw.text((box.left * scale, box.top * scale), text, "black", font_size=min(max(font_size, 1), 60))
    return image
