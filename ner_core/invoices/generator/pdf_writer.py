"""A canvas as a PDF with a text layer, in the standard fonts."""

import ctypes
import io

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ner_core.invoices.generator.canvas import ASCENT, Canvas
from ner_core.invoices.readers.pdf import PDFIUM_LOCK

_FILL_RGBA = (214, 222, 232, 255)


def render_pdf(canvas: Canvas) -> bytes:
    """Return a PDF file with the rectangles and the words of `canvas`."""
    file = io.BytesIO()
    with PDFIUM_LOCK, pdfium.PdfDocument.new() as pdf:
        pages = [pdf.new_page(canvas.width, canvas.height) for _ in range(canvas.page_count)]
        for page_index, box in canvas.rectangles:
            path_object = raw.FPDFPageObj_CreateNewRect(
                box.left, canvas.height - box.bottom, box.width, box.height
            )
            raw.FPDFPageObj_SetFillColor(path_object, *_FILL_RGBA)
            raw.FPDFPath_SetDrawMode(path_object, raw.FPDF_FILLMODE_WINDING, False)
            raw.FPDFPage_InsertObject(pages[page_index], path_object)
        for word in canvas.words:
            text_object = raw.FPDFPageObj_NewTextObj(pdf, word.font.encode(), word.font_size)
            buffer = ctypes.create_string_buffer(f"{word.text} \0".encode("utf-16-le"))
            raw.FPDFText_SetText(text_object, ctypes.cast(buffer, raw.FPDF_WIDESTRING))
            baseline = canvas.height - word.box.top - ASCENT * word.font_size
            raw.FPDFPageObj_Transform(text_object, 1, 0, 0, 1, word.box.left, baseline)
            raw.FPDFPage_InsertObject(pages[word.page_index], text_object)
        for page in pages:
            page.gen_content()
        pdf.save(file)
    return file.getvalue()
