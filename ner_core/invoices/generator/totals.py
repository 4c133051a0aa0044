"""The totals below the items: subtotals, net, tax, the total, and payments."""

from ner_core.invoices.generator.canvas import ALIGN_RIGHT, Canvas, Column
from ner_core.invoices.generator.formatting import format_percentage
from ner_core.invoices.generator.invoice_data import TaxLine
from ner_core.invoices.generator.key_values import Arrangement, KeyValue, render_key_values
from ner_core.invoices.generator.tax_table import render_tax_table
from ner_core.invoices.generator.text_renderer import TextRenderer

# With one of these as the total's label, no lines for the payment and the amount due follow.
_BALANCE_LABEL_KEYS = ("total_dated", "amount_due", "total_paid")


def render_totals(canvas: Canvas, renderer: TextRenderer, y: float) -> float:
    """Draw the totals of `renderer` on `canvas` from `y`, and return the position below them."""
    template = renderer.template
    has_table = bool(renderer.data.amounts.vat) and template.bernoulli(
        "tax table", 0.22, billing=0.05, receipt=0.6
    )
    is_table_last = template.bernoulli("tax table last", 0.3, receipt=0.9)
    if has_table and not is_table_last:
        y = render_tax_table(canvas, renderer, y)

    pairs = _TotalsBuilder(renderer).build_pairs()
    weights: dict[Arrangement, float] = {
        "justified": 55,
        "flush": 30,
        "inline": 4,
        "stacked": 2,
        "header": 16 if template.kind == "trade" else 3,
    }
    arrangement = template.weighted_choice("sums form", weights)
    is_full_width = arrangement == "header" or template.bernoulli("wide sums", 0.2, receipt=1)
    width = canvas.content_width * (1 if is_full_width else 0.55)
    column = Column(canvas.width - canvas.margin - width, width, ALIGN_RIGHT)
    y = canvas.reserve_lines(y, len(pairs) * (3 if arrangement == "stacked" else 2))
    y = render_key_values(canvas, template, "sums", arrangement, pairs, column, y) + canvas.line_height

    if has_table and is_table_last:
        y = render_tax_table(canvas, renderer, y)
    return y


class _TotalsBuilder:
    def __init__(self, renderer: TextRenderer) -> None:
        self.renderer, self.template, self.amounts = renderer, renderer.template, renderer.data.amounts
        self.omit_currency = self.template.bernoulli("bare sums", 0.2, receipt=0.7)

    def build_pairs(self) -> list[KeyValue]:
        """Return the lines of the totals, from the top down."""
        amounts, bernoulli = self.amounts, self.template.bernoulli
        has_adjustments = bool(amounts.discount or amounts.shipping)
        pairs = self._build_item_summary()
        subtotal = self._build_pair("subtotal", sum(item.total for item in amounts.items))
        if has_adjustments or (amounts.prices_include_tax and bernoulli("gross subtotal", 0.5)):
            pairs.append(subtotal)
        pairs += self._build_adjustments()

        net = self._build_pair("total_exclusive", amounts.net, "total_exclusive")
        taxes = self._build_taxes()
        is_net_label_distinct = not has_adjustments or net.label.lower() != subtotal.label.lower()
        if is_net_label_distinct and amounts.prices_include_tax:
            if bernoulli("net too", 0.3):
                taxes.append(net)
        elif is_net_label_distinct:
            net_probability = 0.95 if amounts.vat else 0.7
            if bernoulli("net", 0.5 if has_adjustments else net_probability):
                pairs.append(net)

        label_key = self._choose_total_label_key()
        totals = self._build_totals(label_key)
        if amounts.prices_include_tax and bernoulli("tax under total", 0.75):
            pairs += totals + taxes
        else:
            pairs += taxes + totals

        if self.template.kind == "receipt":
            return pairs + self._build_cash_payment()
        if label_key not in _BALANCE_LABEL_KEYS:
            pairs += self._build_balance()
        if bernoulli("account balance", 0.07):
            pairs.append(KeyValue(self.renderer.render_label("other_amount"), self.renderer["other_amount"]))
        return pairs

    def _build_pair(self, key: str, cents: int, field: str | None = None, **label_values: str) -> KeyValue:
        return KeyValue(
            self.renderer.render_label(key, **label_values),
            self.renderer.render_amount(cents, field, omit_currency=self.omit_currency),
        )

    def _build_item_summary(self) -> list[KeyValue]:
        template, amounts, pairs = self.template, self.amounts, []
        if template.bernoulli("count", 0.06, receipt=0.45):
            quantity = sum(item.quantity for item in amounts.items)
            value = template.skewed_choice("count form", [str(quantity), f"{quantity}.00"])
            pairs.append(KeyValue(self.renderer.render_label("count"), value))
        if len(amounts.tax_lines) > 1 and template.bernoulli("totals by rate", 0.25, receipt=0.6):
            for rate, base, tax in amounts.tax_lines:
                cents = base + tax if amounts.prices_include_tax else base
                pairs.append(self._build_pair("part_total", cents, rate=format_percentage(template, rate)))
        return pairs

    def _build_adjustments(self) -> list[KeyValue]:
        renderer, amounts, pairs = self.renderer, self.amounts, []
        if self.template.bernoulli("stray sum", 0.12, receipt=0.4):
            label = renderer["filler_words"]
            cents = renderer.random.choice([0, 0, 2, 1250])
            pairs.append(KeyValue(label, renderer.render_amount(cents, omit_currency=self.omit_currency)))
        if amounts.discount:
            is_signed = self.template.bernoulli("signed discount", 0.75)
            pairs.append(self._build_pair("discount", -amounts.discount if is_signed else amounts.discount))
        if amounts.shipping:
            pairs.append(self._build_pair("shipping", amounts.shipping))
        return pairs

    def _build_taxes(self) -> list[KeyValue]:
        amounts, bernoulli = self.amounts, self.template.bernoulli
        if amounts.prices_include_tax:
            return [self._build_tax_pair("vat_included", tax_line) for tax_line in amounts.tax_lines]
        if not amounts.vat and not bernoulli("zero tax", 0.5):
            return []
        pairs = []
        if bernoulli("tax by rate", 0.65):
            pairs = [self._build_tax_pair("vat_at", tax_line) for tax_line in amounts.tax_lines]
        if not pairs or (len(pairs) > 1 and bernoulli("tax summed", 0.5)):
            pairs.append(self._build_pair("total_vat", amounts.vat, "total_vat"))
        return pairs

    def _build_tax_pair(self, key: str, tax_line: TaxLine) -> KeyValue:
        field = "total_vat" if len(self.amounts.tax_lines) == 1 else None
        rate, base = (
            format_percentage(self.template, tax_line.rate),
            self.renderer.render_amount(tax_line.base),
        )
        return self._build_pair(key, tax_line.tax, field, rate=rate, base=base)

    def _choose_total_label_key(self) -> str:
        amounts, bernoulli = self.amounts, self.template.bernoulli
        if not amounts.paid and bernoulli("total with its date", 0.02, billing=0.08, receipt=0):
            return "total_dated"
        if not amounts.paid and bernoulli("due as total", 0.2):
            return "amount_due"
        if amounts.paid == amounts.total and bernoulli("paid as total", 0.15):
            return "total_paid"
        if bernoulli("total with its period", 0.01, billing=0.06, receipt=0):
            return "total_period"
        return "total_inclusive"

    def _build_totals(self, label_key: str) -> list[KeyValue]:
        renderer, amounts = self.renderer, self.amounts
        if label_key == "total_dated":
            label = renderer.render_label(label_key, due_date=renderer["due_date"])
        elif label_key == "total_period":
            label = renderer.render_label(label_key, period=renderer["period"])
        else:
            label = renderer.render_label(label_key)
        if not amounts.rounding:
            return [KeyValue(label, renderer["total_inclusive"])]
        # The unrounded amount is annotated too, since its segment is that of a total.
        # `select_fields` prefers the rounded one below it.
        pairs = [
            self._build_pair("total_inclusive", amounts.total - amounts.rounding, "total_inclusive"),
            self._build_pair("rounding", amounts.rounding),
            self._build_pair("rounded", amounts.total, "total_inclusive"),
        ]
        return pairs if self.template.bernoulli("unrounded", 0.7) else pairs[1:]

    def _build_cash_payment(self) -> list[KeyValue]:
        denomination = self.renderer.random.choice([1, 500, 1000, 5000])
        change = -self.amounts.total % denomination
        return [self._build_pair("cash", self.amounts.total + change), self._build_pair("change", change)]

    def _build_balance(self) -> list[KeyValue]:
        paid, bernoulli, pairs = self.amounts.paid, self.template.bernoulli, []
        if paid or bernoulli("zero paid", 0.12):
            pairs.append(self._build_pair("paid", -paid if bernoulli("signed payment", 0.5) else paid))
        if paid or bernoulli("due too", 0.2, billing=0.6):
            pairs.append(KeyValue(self.renderer.render_label("amount_due"), self.renderer["amount_due"]))
        return pairs
