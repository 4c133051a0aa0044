"""The table of line items."""

from ner_core.invoices.generator.canvas import ALIGN_RIGHT, Canvas, Column
from ner_core.invoices.generator.formatting import format_percentage
from ner_core.invoices.generator.identifiers import fill_wildcards
from ner_core.invoices.generator.text_renderer import TextRenderer
from ner_core.invoices.generator.totals import render_totals

_COLUMN_PROBABILITIES = {"code": 0.25, "quantity": 0.9, "price": 0.85, "rate": 0.35}
_MAX_NUMERIC_WIDTH_FRACTION = 0.68  # of the content width; the rest is for the description


def render_items(canvas: Canvas, renderer: TextRenderer, y: float) -> float:
    """Draw the items of `renderer` and their totals on `canvas` from `y`, and return the position below."""
    template, amounts = renderer.template, renderer.data.amounts
    column_keys = [
        key
        for key, probability in _COLUMN_PROBABILITIES.items()
        if template.bernoulli(key, probability, receipt=0.3, letter=0.2)
    ]
    rows = _build_rows(renderer, column_keys)
    header = [renderer.render_label(key) for key in (*column_keys, "line_total")]
    column_spacing = canvas.font_size * template.uniform("column air", 1.3, 3.5)
    widths = [
        max(canvas.measure_text(text, bold=True) for text in column) + column_spacing
        for column in zip(header, *rows, strict=True)
    ]
    while len(widths) > 1 and sum(widths) >= canvas.content_width * _MAX_NUMERIC_WIDTH_FRACTION:
        del widths[0]

    def render_row(y: float, description: str, cells: list[str], *, bold: bool = False) -> float:
        x = canvas.width - canvas.margin - sum(widths)
        bottom = canvas.draw_text(Column(canvas.margin, x - canvas.margin), y, description, bold=bold)
        for text, width in zip(cells[-len(widths) :], widths, strict=True):
            x += width
            canvas.draw_line(x, y, text, align=ALIGN_RIGHT, bold=bold)
        row_spacing = canvas.line_height * template.skewed_choice("row air", [0.1, 0.4, 0.9])
        return max(bottom, y + canvas.line_height) + row_spacing

    header_page_index = None
    for item, cells in zip(amounts.items, rows, strict=True):
        y = canvas.reserve_lines(y, 5)
        if header_page_index != canvas.page_index:
            header_page_index = canvas.page_index
            canvas.draw_rectangle(canvas.margin, y - 1, canvas.content_width, canvas.line_height)
            y = render_row(y, renderer.render_label("description"), header, bold=True)
        description = item.name
        if template.bernoulli("item period", 0.05, billing=0.6, receipt=0):
            description += f"\n{renderer['period']}"
        y = render_row(y, description, cells)
    canvas.draw_rectangle(canvas.margin, y, canvas.content_width)
    y += canvas.line_height * template.uniform("under items", 0.3, 2)

    has_adjustments = amounts.discount or amounts.shipping or amounts.paid or amounts.rounding
    is_sum_of_items = not has_adjustments and (amounts.prices_include_tax or not amounts.vat)
    if is_sum_of_items and template.bernoulli("unlabelled total", 0.12, billing=0, receipt=0):
        cells = [*("" for _ in column_keys), renderer["total_inclusive"]]
        return render_row(y, "", cells, bold=True) + canvas.line_height
    return render_totals(canvas, renderer, y)


def _build_rows(renderer: TextRenderer, column_keys: list[str]) -> list[list[str]]:
    """Return the cells of each item for `column_keys`, followed by its line total."""
    template = renderer.template
    omit_currency = template.bernoulli("bare items", 0.4, receipt=1)
    code_pattern = template.choice("code", ["??-####", "%#####", "?###.##"])
    tax_code = fill_wildcards(" ?", renderer.random)
    if not template.bernoulli("tax codes", 0, receipt=0.5):
        tax_code = ""
    rows = []
    for item in renderer.data.amounts.items:
        cells = {
            "code": fill_wildcards(code_pattern, renderer.random),
            "quantity": str(item.quantity),
            "price": renderer.render_amount(item.unit_price, omit_currency=omit_currency),
            "rate": format_percentage(template, item.tax_rate),
        }
        line_total = renderer.render_amount(item.total, omit_currency=omit_currency) + tax_code
        rows.append([*(cells[key] for key in column_keys), line_total])
    return rows
