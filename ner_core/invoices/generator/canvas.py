"""Text layout on pages. The canvas records each word's box, and the characters of each field's value."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ner_core.invoices.document import Box
from ner_core.invoices.fields import FIELDS
from ner_core.invoices.readers.pdf import PDFIUM_LOCK

ASCENT, DESCENT = 0.9, 0.22  # fractions of the font size
ALIGN_LEFT, ALIGN_CENTER, ALIGN_RIGHT = 0.0, 0.5, 1.0  # the fraction of a line that is left of its anchor

_BOLD_FONTS = {"Helvetica": "Helvetica-Bold", "Times-Roman": "Times-Bold", "Courier": "Courier-Bold"}
_FOOTER_HEIGHT = 100
# Private-use characters delimit a value, so that its annotation survives string formatting and line wrapping.
_FIELDS_BY_START_MARKER = {chr(0xE000 + index): name for index, name in enumerate(FIELDS)}
_END_MARKER = "\ue0ff"


def annotate_text(field_name: str, text: str) -> str:
    """Return `text` between the markers that make the canvas annotate it as a value of `field_name`."""
    return chr(0xE000 + FIELDS.index(field_name)) + text + _END_MARKER


class PlacedWord(NamedTuple):
    text: str
    annotation_indices: tuple[int | None, ...]  # of each character, into `Canvas.annotation_fields`
    page_index: int
    box: Box
    font: str
    font_size: float


class Rectangle(NamedTuple):
    page_index: int
    box: Box


class Column(NamedTuple):
    """The horizontal range in which text wraps, and the alignment of its lines."""

    left: float
    width: float
    align: float = ALIGN_LEFT


@cache
def _load_character_widths(font: str) -> dict[str, float]:
    """Return the width, at size 1, of each character of the PDF standard font `font`."""
    widths, width = dict.fromkeys([*_FIELDS_BY_START_MARKER, _END_MARKER], 0.0), raw.c_float()
    with PDFIUM_LOCK, pdfium.PdfDocument.new() as pdf:
        handle = raw.FPDFText_LoadStandardFont(pdf, font.encode())
        for character in bytes([*range(32, 127), *range(128, 256)]).decode("cp1252", "ignore"):
            raw.FPDFFont_GetGlyphWidth(handle, ord(character), 1, width)
            widths[character] = round(width.value, 3)
        raw.FPDFFont_Close(handle)
    return widths


@dataclass
class Canvas:
    """All lengths are in points. In the methods, `scale` multiplies `font_size`."""

    width: float
    height: float
    margin: float
    font: str
    font_size: float
    leading: float  # the line height, in font sizes
    is_uppercase: bool = False
    page_index: int = 0  # of the page that is drawn on
    page_count: int = 1
    words: list[PlacedWord] = field(default_factory=list)
    rectangles: list[Rectangle] = field(default_factory=list)
    annotation_fields: list[str] = field(default_factory=list)  # the field of each annotated value
    _annotation_index: int | None = None  # of the value whose end marker has not been drawn yet

    @property
    def line_height(self) -> float:
        return self.font_size * self.leading

    @property
    def content_width(self) -> float:
        return self.width - 2 * self.margin

    @property
    def content_column(self) -> Column:
        return Column(self.margin, self.content_width)

    def reserve_lines(self, y: float, line_count: float) -> float:
        """Return `y` if `line_count` lines fit above the footer. Otherwise add a page, and return its top."""
        if y + line_count * self.line_height < self.height - _FOOTER_HEIGHT:
            return y
        self.page_index = self.page_count
        self.page_count += 1
        return self.margin + 2 * self.line_height

    def measure_text(self, text: str, *, scale: float = 1, bold: bool = False) -> float:
        """Return the width of the line `text`."""
        widths = _load_character_widths(self._get_font(bold))
        return (
            sum([widths.get(character, 0.0) for character in self._apply_case(text)]) * self.font_size * scale
        )

    def draw_line(
        self,
        x: float,
        y: float,
        text: str,
        *,
        align: float = ALIGN_LEFT,
        scale: float = 1,
        bold: bool = False,
    ) -> None:
        """Draw the line `text` with its top at `y`, and the fraction `align` of it to the left of `x`."""
        font, font_size = self._get_font(bold), self.font_size * scale
        widths = _load_character_widths(font)
        if align:
            x -= align * self.measure_text(text, scale=scale, bold=bold)
        for word in self._apply_case(text).split(" "):
            characters, annotation_indices, left = "", [], x
            for character in word:
                if character in _FIELDS_BY_START_MARKER:
                    self._annotation_index = len(self.annotation_fields)
                    self.annotation_fields.append(_FIELDS_BY_START_MARKER[character])
                elif character == _END_MARKER:
                    self._annotation_index = None
                elif character in widths:
                    characters += character
                    annotation_indices.append(self._annotation_index)
                    x += widths[character] * font_size
            if characters:
                box = Box(left, y, x, y + (ASCENT + DESCENT) * font_size)
                self.words.append(
                    PlacedWord(characters, tuple(annotation_indices), self.page_index, box, font, font_size)
                )
            x += widths[" "] * font_size

    def draw_text(
        self, column: Column, y: float, text: str, *, scale: float = 1, bold: bool = False
    ) -> float:
        """Draw `text` wrapped in `column` from `y` down, and return the position below it."""
        x = column.left + column.align * column.width
        for paragraph in text.splitlines():
            for line in self._wrap_text(paragraph, column.width, scale, bold):
                self.draw_line(x, y, line, align=column.align, scale=scale, bold=bold)
                y += self.line_height * scale
        return y

    def draw_rectangle(self, x: float, y: float, width: float, height: float = 0.6) -> None:
        """Fill a rectangle of `width` and `height` from its top left corner `x`, `y`: by default, a rule."""
        self.rectangles.append(Rectangle(self.page_index, Box(x, y, x + width, y + height)))

    def _wrap_text(self, text: str, width: float, scale: float, bold: bool) -> list[str]:
        space_width = self.measure_text(" ", scale=scale, bold=bold)
        lines: list[list[str]] = [[]]
        line_width = 0.0
        for word in text.split(" "):
            word_width = self.measure_text(word, scale=scale, bold=bold)
            if lines[-1] and line_width + word_width > width:
                lines.append([])
                line_width = 0.0
            lines[-1].append(word)
            line_width += word_width + space_width
        return [" ".join(words) for words in lines]

    def _get_font(self, bold: bool) -> str:
        return _BOLD_FONTS[self.font] if bold else self.font

    def _apply_case(self, text: str) -> str:
        return text.upper() if self.is_uppercase else text
