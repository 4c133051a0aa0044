"""The payment schedule and the block of bank details."""

from typing import Literal

from ner_core.invoices.generator.canvas import Canvas, Column
from ner_core.invoices.generator.key_values import Arrangement, KeyValue, render_key_values
from ner_core.invoices.generator.template import Template
from ner_core.invoices.generator.text_renderer import TextRenderer

type IbanPosition = Literal["block", "sentence", "footer"] | None

_ARRANGEMENT_WEIGHTS: dict[Arrangement, float] = {
    "inline": 40,
    "columns": 35,
    "stacked": 8,
    "header": 10,
    "flowing": 7,
}


def choose_iban_position(renderer: TextRenderer) -> IbanPosition:
    """Return the part of the invoice of `renderer` that has the seller's IBANs, or None if there are none."""
    if not renderer.data.ibans:
        return None
    sentence_weight = 60 if renderer.template.kind == "letter" else 20
    weights: dict[IbanPosition, float] = {"block": 40, "sentence": sentence_weight, "footer": 40}
    return renderer.template.weighted_choice("bank place", weights)


def choose_text_column(canvas: Canvas, template: Template) -> Column:
    """Return the column of `canvas` in which `template` has its closing paragraphs and bank details."""
    if template.kind == "receipt":
        return canvas.content_column
    return Column(canvas.margin, canvas.content_width * template.skewed_choice("prose width", [1, 0.8, 0.55]))


def render_payment_details(
    canvas: Canvas, renderer: TextRenderer, y: float, iban_position: IbanPosition
) -> float:
    """Draw the schedule and the bank details of `renderer` on `canvas` from `y`; return the position below.

    There are bank details if `iban_position` is `block`, and in some templates that have no IBAN.
    """
    template = renderer.template
    if not renderer.data.amounts.paid and template.bernoulli("schedule", 0.06, receipt=0):
        pairs = _build_pairs(
            renderer, template.choice("schedule", ["terms", "method"]), "due_date", "amount_due"
        )
        y = canvas.reserve_lines(y + canvas.line_height, 5)
        y = render_key_values(canvas, template, "schedule", "header", pairs, canvas.content_column, y)
    has_local_account = iban_position is None and template.bernoulli("local bank", 0.3, shop=0, receipt=0)
    if iban_position == "block" or has_local_account:
        pairs = _build_bank_details(renderer)
        arrangement = template.weighted_choice("bank form", _ARRANGEMENT_WEIGHTS)
        column = choose_text_column(canvas, template)
        lines_per_pair = 3 if arrangement in ("stacked", "header") else 2
        y = canvas.reserve_lines(y + canvas.line_height, 2 + len(pairs) * lines_per_pair)
        y = (
            canvas.draw_text(column, y, renderer.render_label("payment"), bold=True)
            + 0.3 * canvas.line_height
        )
        y = render_key_values(canvas, template, "bank", arrangement, pairs, column, y)
    return y


def _build_bank_details(renderer: TextRenderer) -> list[KeyValue]:
    data, bernoulli = renderer.data, renderer.template.bernoulli
    bank_name = _build_pairs(renderer, "bank")
    pairs = bank_name if bernoulli("bank name", 0.6) else []
    if not data.ibans or bernoulli("local numbers too", 0.2):
        labels = renderer.random.sample(renderer.labels["local_bank"], 2)
        pairs += [KeyValue(label, renderer["local_bank"]) for label in labels]
    for index in range(len(data.ibans)):
        pairs.append(KeyValue(renderer.render_label("iban"), renderer.render_iban(index)))
        pairs += _build_pairs(renderer, "bic")
    if data.payment_reference:
        pairs += _build_pairs(renderer, "communication")
    if bernoulli("payment slip", 0.25):
        pairs += _build_pairs(renderer, "invoice_number", "amount_due", "due_date")
    return pairs


def _build_pairs(renderer: TextRenderer, *keys: str) -> list[KeyValue]:
    return [KeyValue(renderer.render_label(key), renderer[key]) for key in keys]
