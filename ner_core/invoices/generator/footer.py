"""The footer of each page."""

from ner_core.invoices.generator.canvas import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT, Canvas, Column
from ner_core.invoices.generator.text_renderer import TextRenderer

_COLUMN_GAP = 14
_FONT_SCALE = 0.75


def render_footers(canvas: Canvas, renderer: TextRenderer, *, has_seller: bool, has_iban: bool) -> None:
    """Draw the footer of `renderer` on every page of `canvas`.

    With `has_seller` it includes the seller's name and address, and with `has_iban` the seller's IBANs.
    """
    template = renderer.template
    has_seller = has_seller or template.bernoulli("seller again", 0.35)
    for page_index in range(canvas.page_count):
        canvas.page_index = page_index
        _render_footer(canvas, renderer, has_seller, has_iban)
        if canvas.page_count > 1 or template.bernoulli("page number", 0.4):
            text = renderer.render_sentence("page", page=str(page_index + 1), pages=str(canvas.page_count))
            canvas.draw_line(
                canvas.width - canvas.margin, canvas.height - 22, text, align=ALIGN_RIGHT, scale=0.8
            )


def _render_footer(canvas: Canvas, renderer: TextRenderer, has_seller: bool, has_iban: bool) -> None:
    has_columns = renderer.template.bernoulli("footer columns", 0.45, billing=0.1)
    blocks = _build_blocks(renderer, has_columns, has_seller, has_iban)
    y = canvas.height - 90
    if blocks:
        canvas.draw_rectangle(canvas.margin, y - 4, canvas.content_width)
    if has_columns:
        cell_width = (canvas.content_width + _COLUMN_GAP) / max(len(blocks), 3)
        for index, block in enumerate(blocks):
            column = Column(canvas.margin + index * cell_width, cell_width - _COLUMN_GAP)
            canvas.draw_text(column, y, block, scale=_FONT_SCALE)
    else:
        align = renderer.template.choice("footer align", [ALIGN_CENTER, ALIGN_CENTER, ALIGN_LEFT])
        for block in blocks:
            y = canvas.draw_text(canvas.content_column._replace(align=align), y, block, scale=_FONT_SCALE)


def _build_blocks(renderer: TextRenderer, has_columns: bool, has_seller: bool, has_iban: bool) -> list[str]:
    template = renderer.template
    separator = "\n" if has_columns else template.choice("footer between", [" - ", " | ", " · ", ", ", " • "])
    label_suffix = template.choice("footer colon", [": ", " ", "\n" if has_columns else " "])
    blocks = []
    if has_seller:
        if not has_columns and template.bernoulli("legal line", 0.35):
            blocks.append(renderer.render_sentence("legal"))
        else:
            blocks.append(renderer["seller_name"] + separator + renderer.render_seller_address(separator))
    if has_iban or template.bernoulli("footer contact", 0.5):
        contacts = [renderer.render_label(key) + label_suffix + renderer[key] for key in ("phone", "tax_id")]
        blocks.append(separator.join([*contacts, renderer["email"]]))
    iban_label = (
        renderer.render_label("iban") + label_suffix if template.bernoulli("footer iban label", 0.9) else ""
    )
    if has_iban:
        for index in range(len(renderer.data.ibans)):
            parts = [renderer["bank"], iban_label + renderer.render_iban(index), f"BIC {renderer['bic']}"]
            blocks.append(separator.join(parts))
    return blocks
