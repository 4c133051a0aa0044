"""The running text before the items and after the totals."""

from ner_core.invoices.generator.canvas import Canvas
from ner_core.invoices.generator.payment import IbanPosition, choose_text_column
from ner_core.invoices.generator.text_renderer import TextRenderer

_FILLER_PLACEHOLDERS = [
    "filler_words", "filler_words", "filler_code", "other_amount", "later_date", "other_number", "percent",
]  # fmt: skip


def render_opening(canvas: Canvas, renderer: TextRenderer, y: float) -> float:
    """Draw the banner and the opening of `renderer` on `canvas` from `y`, and return the position below."""
    template, amounts = renderer.template, renderer.data.amounts
    if template.bernoulli("banner", 0.02, billing=0.4, receipt=0):
        banner = renderer.render_sentence("paid" if amounts.paid == amounts.total else "banner")
        y = canvas.draw_text(canvas.content_column, y, banner, scale=1.35, bold=True) + canvas.line_height
    if template.bernoulli("opening", 0.25, letter=1, billing=0.1, receipt=0):
        y = (
            canvas.draw_text(canvas.content_column, y, renderer.render_sentence("opening"))
            + canvas.line_height
        )
    return y


def render_closing(canvas: Canvas, renderer: TextRenderer, y: float, iban_position: IbanPosition) -> float:
    """Draw the payment terms and notes of `renderer` on `canvas` from `y`, and return the position below.

    `iban_position` determines whether they include the IBAN and the payment reference.
    """
    template, random = renderer.template, renderer.random
    notes = random.sample(renderer.sentences["note"], template.choice("notes", [0, 1, 1, 2, 3]))
    filler_note = "{filler_sentence} {" + random.choice(_FILLER_PLACEHOLDERS) + "} {filler_sentence}."
    notes += [filler_note for _ in range(template.choice("prose", [0, 0, 1, 2]))]
    paragraphs = [renderer.render_sentence(key) for key in _choose_sentence_keys(renderer, iban_position)]
    paragraphs += [renderer.fill_placeholders(note) for note in notes]
    if template.bernoulli("one paragraph", 0.35, letter=0.7):
        paragraphs = [" ".join(paragraphs)]
    column = choose_text_column(canvas, template)
    for paragraph in paragraphs:
        y = canvas.reserve_lines(y, 1 + canvas.measure_text(paragraph) / column.width)
        y = canvas.draw_text(column, y, paragraph) + canvas.line_height * template.uniform("prose air", 0, 1)
    return y


def _choose_sentence_keys(renderer: TextRenderer, iban_position: IbanPosition) -> list[str]:
    template, amounts, bernoulli = renderer.template, renderer.data.amounts, renderer.template.bernoulli
    keys = []
    if amounts.paid == amounts.total:
        if bernoulli("says paid", 0.5):
            keys.append("paid")
    elif bernoulli("says when", 0.6, letter=0.95, billing=0.25, shop=0.2, receipt=0):
        keys.append("due" if bernoulli("says the date", 0.55) else "term")
    if iban_position == "sentence":
        keys.append("transfer")
    if renderer.data.payment_reference and iban_position != "block":
        keys.append("reference")
    if "iban" in template.country and bernoulli("direct debit", 0.1, receipt=0):
        keys.append("debit")
    if not amounts.vat and bernoulli("says no tax", 0.5):
        keys.append("no_tax")
    if amounts.vat and bernoulli("second currency", 0.05):
        keys.append("exchange")
    return keys
