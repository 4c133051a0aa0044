"""OCR of a page image by RapidOCR, whose package includes its models."""

import math
from dataclasses import replace
from functools import cache
from statistics import median
from typing import Any, NamedTuple

from PIL import Image

from ner_core.errors import MissingResource
from ner_core.invoices.document import Box, Page, Word
from ner_core.invoices.readers.plain_text import split_words

LONG_SIDE_PIXELS = 2000  # of the image that the engine gets: A4 at 170 dpi
_MIN_UPRIGHT_CONFIDENCE = 0.9  # below this mean confidence, the page is also read upside down
_MAX_ASPECT_RATIO = 50  # a narrower image is not a page, and the engine would enlarge it without bound


class _TextLine(NamedTuple):
    text: str
    corners: list[list[float]]  # clockwise from the top left
    confidence: float

    @property
    def is_vertical(self) -> bool:
        top_left, top_right, bottom_right, _ = self.corners
        return math.dist(top_right, bottom_right) > 1.5 * math.dist(top_left, top_right)


def recognize_page(image: Image.Image, *, units_per_pixel: float = 1.0) -> Page:
    """Return the upright page in `image`, in any orientation. Boxes are scaled by `units_per_pixel`."""
    image = image.convert("RGB")
    lines = _recognize_lines(image)
    vertical_length = sum(len(line.text) for line in lines if line.is_vertical)
    horizontal_length = sum(len(line.text) for line in lines if not line.is_vertical)
    if vertical_length > horizontal_length:
        height, width = image.size
        rotation, opposite_rotation = 270, 90
        lines = _recognize_lines(image.rotate(-rotation, expand=True))
    else:
        width, height = image.size
        rotation, opposite_rotation = 0, 180
    if _get_mean_confidence(lines) < _MIN_UPRIGHT_CONFIDENCE:
        opposite_lines = _recognize_lines(image.rotate(-opposite_rotation, expand=True))
        if _get_mean_confidence(opposite_lines) > _get_mean_confidence(lines):
            lines, rotation = opposite_lines, opposite_rotation
    page = _deskew_page(lines, width, height, units_per_pixel)
    return replace(page, rotation=(page.rotation + rotation) % 360)


def _deskew_page(lines: list[_TextLine], width: int, height: int, units_per_pixel: float) -> Page:
    """Rotate `lines` by their median skew, so that a label and a value far to its right share a row."""
    top_edges = [line.corners[:2] for line in lines if len(line.text) > 10 and not line.is_vertical]
    skew_angle = median([math.atan2(y1 - y0, x1 - x0) for (x0, y0), (x1, y1) in top_edges] or [0.0])
    cos, sin = math.cos(skew_angle), math.sin(skew_angle)
    new_width, new_height = width * cos + height * abs(sin), height * cos + width * abs(sin)
    words: list[Word] = []
    for line in lines:
        centered = [(x - width / 2, y - height / 2) for x, y in line.corners]
        xs = [(x * cos + y * sin + new_width / 2) * units_per_pixel for x, y in centered]
        ys = [(y * cos - x * sin + new_height / 2) * units_per_pixel for x, y in centered]
        words += split_words(line.text, Box(min(xs), min(ys), max(xs), max(ys)))
    return Page(
        new_width * units_per_pixel, new_height * units_per_pixel, tuple(words), -math.degrees(skew_angle)
    )


def _get_mean_confidence(lines: list[_TextLine]) -> float:
    return sum(line.confidence for line in lines) / max(len(lines), 1)


def _recognize_lines(image: Image.Image) -> list[_TextLine]:
    engine = _load_engine()
    if max(image.size) > _MAX_ASPECT_RATIO * min(image.size):
        return []
    result = engine(image)
    if not getattr(result, "txts", None):
        return []
    return list(map(_TextLine, result.txts, result.boxes.tolist(), result.scores, strict=True))


@cache
def _load_engine() -> Any:
    # Rotating single lines, or dropping those of low confidence, would hide that the page is upside down.
    settings = {"Global.use_cls": False, "Global.text_score": 0.0, "Global.log_level": "error"}
    try:
        from rapidocr import RapidOCR

        return RapidOCR(params=settings)
    except ImportError:
        raise MissingResource("a scan needs OCR: in the project's directory, pip install '.[ocr]'") from None
