"""The table of the base and the tax at each rate."""

from ner_core.invoices.generator.canvas import ALIGN_RIGHT, Canvas
from ner_core.invoices.generator.formatting import format_percentage
from ner_core.invoices.generator.text_renderer import TextRenderer


def render_tax_table(canvas: Canvas, renderer: TextRenderer, y: float) -> float:
    """Draw the tax table of `renderer` on `canvas` from `y`, if it fits, and return the position below."""
    y = canvas.reserve_lines(y, 5)
    rows = _build_rows(renderer)
    spacing = 1.5 * canvas.font_size
    widths = [max(map(canvas.measure_text, column)) + spacing for column in zip(*rows, strict=True)]
    if sum(widths) > canvas.content_width:
        return y
    for row in rows:
        for index, text in enumerate(row):
            canvas.draw_line(canvas.margin + sum(widths[: index + 1]) - spacing, y, text, align=ALIGN_RIGHT)
        y += 1.2 * canvas.line_height
    return y + canvas.line_height


def _build_rows(renderer: TextRenderer) -> list[list[str]]:
    """Return a header, a row for each rate, and in some templates a row of sums."""
    template, amounts = renderer.template, renderer.data.amounts
    has_gross_column = template.bernoulli("gross column", 0.35)
    omit_currency = template.bernoulli("bare tax table", 0.5, receipt=1)

    def build_row(label: str, base: int, tax: int, *, covers_all_rates: bool) -> list[str]:
        cents_by_field = {"total_exclusive": base, "total_vat": tax}
        if has_gross_column:
            cents_by_field["total_inclusive"] = base + tax
        row = [label]
        for field, cents in cents_by_field.items():
            # After rounding, the invoice's total may differ from base + tax.
            is_annotated = covers_all_rates and (field != "total_inclusive" or cents == amounts.total)
            row.append(
                renderer.render_amount(cents, field if is_annotated else None, omit_currency=omit_currency)
            )
        return row

    header_keys = ["rate", template.choice("base label", ["base", "total_exclusive"]), "total_vat"]
    if has_gross_column:
        header_keys.append("total_inclusive")
    rows = [[renderer.render_label(key) for key in header_keys]]
    for row_number, (rate, base, tax) in enumerate(amounts.tax_lines, 1):
        prefixes = ["", renderer["tax"] + " ", renderer.render_label("total_vat") + " ", "S = "]
        if template.bernoulli("rate printed", 0.8):
            label = template.choice("rate name", prefixes) + format_percentage(template, rate)
        else:
            label = f"{renderer.render_label('total_vat')} ({'SR'[row_number % 2]})"
        rows.append(build_row(label, base, tax, covers_all_rates=len(amounts.tax_lines) == 1))
    if template.bernoulli("tax table summed", 0.35):
        rows.append(build_row(renderer.labels["rounded"][0], amounts.net, amounts.vat, covers_all_rates=True))
    return rows
