"""One synthetic invoice: rendered on a canvas, then converted to a document with annotations."""

from dataclasses import dataclass, field
from random import Random

from ner_core.invoices.document import Document, FieldAnnotation, Page, Word
from ner_core.invoices.fields import FIELDS, GroundTruth
from ner_core.invoices.generator.canvas import Canvas, PlacedWord
from ner_core.invoices.generator.footer import render_footers
from ner_core.invoices.generator.header import Header
from ner_core.invoices.generator.invoice_data import InvoiceData
from ner_core.invoices.generator.line_items import render_items
from ner_core.invoices.generator.ocr_noise import add_ocr_noise
from ner_core.invoices.generator.paragraphs import render_closing, render_opening
from ner_core.invoices.generator.payment import choose_iban_position, render_payment_details
from ner_core.invoices.generator.pdf_writer import render_pdf
from ner_core.invoices.generator.template import Template
from ner_core.invoices.generator.text_renderer import TextRenderer


@dataclass(frozen=True)
class Invoice:
    document: Document
    annotations: tuple[FieldAnnotation, ...]  # every occurrence of every field
    ground_truth: GroundTruth
    template_id: int
    language: str
    kind: str
    is_scanned: bool
    canvas: Canvas = field(repr=False, compare=False)

    def to_pdf(self) -> bytes:
        """Return the invoice as a PDF with a text layer, without OCR noise."""
        return render_pdf(self.canvas)


def generate_invoice(template_id: int, seed: int | str = 0, *, scan_probability: float = 0.25) -> Invoice:
    """Return the invoice `seed` of the template `template_id`, with OCR noise at `scan_probability`."""
    template, random = Template(template_id), Random(f"{template_id}/{seed}")
    renderer = TextRenderer(template, random)
    canvas = _render_invoice(renderer)
    is_scanned = random.random() < scan_probability
    words = add_ocr_noise(canvas.words, random.uniform(0.002, 0.02), random) if is_scanned else canvas.words
    document, annotations = _build_document(canvas, words)
    ground_truth = _build_ground_truth(renderer.data, set(canvas.annotation_fields))
    return Invoice(
        document, annotations, ground_truth, template_id, template.language, template.kind, is_scanned, canvas
    )


def _render_invoice(renderer: TextRenderer) -> Canvas:
    canvas = _create_canvas(renderer.template)
    header = Header(canvas, renderer)
    iban_position = choose_iban_position(renderer)
    y = header.render()
    y = render_opening(canvas, renderer, y)
    y = render_items(canvas, renderer, y)
    y = render_closing(canvas, renderer, y, iban_position)
    y = render_payment_details(canvas, renderer, y, iban_position)
    if renderer.template.kind == "receipt":
        canvas.height = y + 2 * canvas.margin
    else:
        render_footers(
            canvas, renderer, has_seller=header.is_seller_in_footer, has_iban=iban_position == "footer"
        )
    return canvas


def _create_canvas(template: Template) -> Canvas:
    font_size, leading = template.uniform("size", 8, 10.5), template.uniform("leading", 1.15, 1.55)
    if template.kind == "receipt":  # one page, whose height is set after rendering
        is_uppercase = template.bernoulli("capitals", 0.7)
        return Canvas(280, 1e6, 14, "Courier", min(font_size, 9), leading, is_uppercase)
    width, height = (612, 792) if template.country["locale"] in ("en_US", "en_CA") else (595, 842)
    font = template.weighted_choice("font", {"Helvetica": 75, "Times-Roman": 18, "Courier": 7})
    if font == "Courier":
        font_size = min(font_size, 8.5)
    margin, is_uppercase = template.uniform("margin", 28, 62), template.bernoulli("capitals", 0.03)
    return Canvas(width, height, margin, font, font_size, leading, is_uppercase)


def _build_document(canvas: Canvas, words: list[PlacedWord]) -> tuple[Document, tuple[FieldAnnotation, ...]]:
    words_by_page: list[list[Word]] = [[] for _ in range(canvas.page_count)]
    offsets_by_annotation: list[list[int]] = [[] for _ in canvas.annotation_fields]
    word_offset = 0
    for word in sorted(words, key=lambda word: word.page_index):
        words_by_page[word.page_index].append(Word(word.text, word.box))
        for offset, annotation_index in enumerate(word.annotation_indices, word_offset):
            if annotation_index is not None:
                offsets_by_annotation[annotation_index].append(offset)
        word_offset += len(word.text) + 1
    pages = tuple(Page(canvas.width, canvas.height, tuple(page_words)) for page_words in words_by_page)
    annotations = tuple(
        FieldAnnotation(name, tuple(offsets))
        for name, offsets in zip(canvas.annotation_fields, offsets_by_annotation, strict=True)
    )
    return Document(pages), annotations


def _build_ground_truth(data: InvoiceData, printed_fields: set[str]) -> GroundTruth:
    values = {
        "iban": data.ibans,
        "invoice_number": [data.number],
        "invoice_date": [data.issue_date.isoformat()],
        "due_date": [data.due_date.isoformat()],
        "total_inclusive": [f"{data.amounts.total / 100:.2f}"],
        "total_exclusive": [f"{data.amounts.net / 100:.2f}"],
        "total_vat": [f"{data.amounts.vat / 100:.2f}"],
        "communication": [data.payment_reference or ""],
        "seller_name": [data.seller.name],
        "seller_address": [data.seller.address.replace("\n", ", ")],
    }
    return {name: tuple(values[name]) if name in printed_fields else () for name in FIELDS}
