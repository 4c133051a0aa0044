"""The top of an invoice: the seller, the buyer, the title, and details such as the number and the dates."""

from ner_core.invoices.fields import DATE_FIELDS
from ner_core.invoices.generator.canvas import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT, Canvas, Column
from ner_core.invoices.generator.key_values import Arrangement, KeyValue, render_key_values
from ner_core.invoices.generator.text_renderer import TextRenderer

# In a grid, / separates rows, | separates columns, and spaces separate the blocks in a column.
# A column's text, with its spaces, is also the name of a template's choice.
_MODERN_GRIDS = (
    "seller | title details / buyer | ship",
    "title details | logo / seller | buyer",
    "title | logo / details / seller | buyer | ship",
    "logo | title / seller | details / buyer | ship",
    "seller | title / buyer | details",
    "title | seller / buyer | ship | details",
    "logo | seller / title / buyer | ship / details",
    "title buyer | details | seller",
    "logo | title details / buyer | seller",
    "seller / title / details | buyer",
    "title / seller | buyer / details",
    "logo title | details / ship | buyer | seller",
)
_POSTAL_GRIDS = (
    "seller | / | buyer / title details",
    "| seller / buyer | details / title",
    "logo / buyer | seller / title / details",
    "seller | buyer / title details |",
    "| logo / buyer | seller details / title",
    "seller | title details / ship | buyer",
    "seller / ship | buyer / title / details",
    "buyer | seller / details | / title",
)
_RECEIPT_GRID = "seller / title / details"
_COLUMN_GAP = 20
_LOGO_WIDTH, _LOGO_HEIGHT = 70, 26


class Header:
    """Draws the blocks of a grid. Each block's method takes a column and a top, and returns its bottom."""

    def __init__(self, canvas: Canvas, renderer: TextRenderer) -> None:
        self.canvas, self.renderer, self.template = canvas, renderer, renderer.template
        bernoulli = self.template.bernoulli
        self.is_number_in_title = bernoulli("number in title", 0.3, letter=0.7, receipt=0.1)
        self.is_number_unlabelled = self.is_number_in_title and bernoulli("number under title", 0.12)
        self.is_date_in_title = self.is_number_in_title and bernoulli("date in title", 0.3)
        self.has_dateline = not self.is_date_in_title and bernoulli("dateline", 0.08, letter=0.8, receipt=0.3)
        self.is_seller_in_footer = bernoulli("seller in footer", 0.15, receipt=0)

    def render(self) -> float:
        """Draw the header, and return the position below it."""
        canvas, template = self.canvas, self.template
        block_renderers = {
            "logo": self._render_logo,
            "seller": self._render_seller,
            "buyer": self._render_buyer,
            "ship": self._render_shipping_address,
            "title": self._render_title,
            "details": self._render_details,
        }
        row_top = canvas.margin
        for row in self._choose_grid().split("/"):
            cells = row.split("|")
            cell_width = (canvas.content_width + _COLUMN_GAP) / len(cells)
            bottoms = []
            for index, cell in enumerate(cells):
                align = self._choose_alignment(cells, index)
                column = Column(canvas.margin + index * cell_width, cell_width - _COLUMN_GAP, align)
                y = row_top
                for block_name in cell.split():
                    y = block_renderers[block_name](column, y)
                    y += canvas.line_height * template.uniform(f"after {block_name}", 0.3, 1.8)
                bottoms.append(y)
            row_top = max(bottoms) + canvas.line_height * template.uniform("between bands", 0, 1.5)
        return row_top

    def _choose_grid(self) -> str:
        template = self.template
        if template.kind == "receipt":
            return _RECEIPT_GRID
        is_modern = template.bernoulli(
            "modern", 0.75 if template.language == "en" else 0.3, billing=0.95, letter=0
        )
        return template.choice("plan", _MODERN_GRIDS if is_modern else _POSTAL_GRIDS)

    def _choose_alignment(self, cells: list[str], index: int) -> float:
        if len(cells) == 1:
            if "details" not in cells[index] and self.template.bernoulli("centred", 0.15, receipt=1):
                return ALIGN_CENTER
        elif index == len(cells) - 1 and self.template.bernoulli(f"right {cells[index]}", 0.5):
            return ALIGN_RIGHT
        return ALIGN_LEFT

    def _render_logo(self, column: Column, y: float) -> float:
        if self.template.bernoulli("logo is a picture", 0.6):
            left = column.left + column.align * (column.width - _LOGO_WIDTH)
            self.canvas.draw_rectangle(left, y, _LOGO_WIDTH, _LOGO_HEIGHT)
            return y + 30
        return self.canvas.draw_text(column, y, self.renderer["seller_name"], scale=1.6, bold=True)

    def _render_seller(self, column: Column, y: float) -> float:
        canvas, renderer, template = self.canvas, self.renderer, self.template
        if self.is_seller_in_footer:
            return y
        if template.bernoulli("seller label", 0.2, shop=0.4, letter=0, receipt=0):
            y = self._render_heading("seller", column, y)
        scale = template.skewed_choice("name size", [1, 1, 1.2, 1.6])
        y = canvas.draw_text(
            column, y, renderer["seller_name"], scale=scale, bold=template.bernoulli("name bold", 0.7)
        )
        lines = [
            renderer.render_seller_address(template.skewed_choice("address form", ["\n", "\n", "\n", ", "]))
        ]
        for key in ("phone", "tax_id"):
            if template.bernoulli(key, 0.45):
                lines.append(f"{renderer.render_label(key)}: {renderer[key]}")
        lines += [renderer[key] for key in ("email", "site") if template.bernoulli(key, 0.35)]
        if renderer.data.ibans and template.bernoulli("iban at the top", 0.15):
            lines.append(f"{renderer.render_label('iban')}: {renderer['iban']}")
        return canvas.draw_text(column, y, "\n".join(lines))

    def _render_buyer(self, column: Column, y: float) -> float:
        canvas, renderer, template, buyer = (
            self.canvas,
            self.renderer,
            self.template,
            self.renderer.data.buyer,
        )
        if template.bernoulli("buyer label", 0.9 if template.language == "en" else 0.4, letter=0):
            y = self._render_heading("buyer", column, y)
        elif template.bernoulli("return address", 0.6 if template.language == "de" else 0.1):
            separator = template.choice("return between", [" · ", " - ", ", ", " | ", " • "])
            return_address = renderer["seller_name"] + separator + renderer.render_seller_address(separator)
            y = canvas.draw_text(column, y, return_address, scale=0.7) + 0.7 * canvas.line_height
        scale = template.skewed_choice("buyer size", [1, 1, 1.15])
        y = canvas.draw_text(column, y, buyer.name, scale=scale, bold=template.bernoulli("buyer bold", 0.4))
        lines = []
        if renderer.random.random() < 0.3:
            lines.append(renderer["person"])
        lines.append(buyer.address)
        if template.bernoulli("buyer's mail", 0.1, billing=0.6, shop=0.4):
            lines.append(f"accounts@{buyer.domain}")
        if template.bernoulli("buyer's tax id", 0.3):
            lines.append(f"{renderer.render_label('tax_id')} {renderer['tax_id']}")
        return canvas.draw_text(column, y, "\n".join(lines), scale=scale)

    def _render_shipping_address(self, column: Column, y: float) -> float:
        if not self.template.bernoulli("ship to", 0.25, shop=0.85, billing=0.1, letter=0):
            return y
        y = self._render_heading("ship_to", column, y)
        return self.canvas.draw_text(
            column, y, f"{self.renderer['person']}\n{self.renderer.data.buyer.address}"
        )

    def _render_title(self, column: Column, y: float) -> float:
        renderer, template = self.renderer, self.template
        if self.is_number_in_title:
            scale = template.uniform("title size", 1, 1.5)
            title = renderer.render_sentence("dated_title" if self.is_date_in_title else "title")
            if self.is_number_unlabelled:
                title = f"{renderer['title']}\n{renderer['invoice_number']}"
                if self.is_date_in_title:
                    title += f"\n{renderer['invoice_date']}"
        else:
            scale = template.uniform("title size", 1.2, 2.3)
            title = renderer["title"]
            if template.bernoulli("spaced title", 0.08) and len(title) < 11:
                title = " ".join(title.upper())
        y = self.canvas.draw_text(column, y, title, scale=scale, bold=True)
        if self.has_dateline:
            y = self.canvas.draw_text(column, y, renderer.render_sentence("dateline"))
        return y

    def _render_details(self, column: Column, y: float) -> float:
        weights: dict[Arrangement, float] = {
            "columns": 30,
            "justified": 15,
            "flush": 12,
            "inline": 22,
            "stacked": 10,
            "flowing": 3,
            "header": 60 if column.width > 300 else 5,
        }
        arrangement = self.template.weighted_choice("details form", weights)
        pairs = self._insert_distractors(self._build_details())
        return render_key_values(self.canvas, self.template, "details", arrangement, pairs, column, y)

    def _build_details(self) -> list[KeyValue]:
        renderer, bernoulli = self.renderer, self.template.bernoulli
        data, random = renderer.data, renderer.random
        is_shown = {
            "invoice_number": bernoulli("number again", 0.15)
            if self.is_number_in_title
            else random.random() < 0.98,
            "invoice_date": not (self.is_date_in_title or self.has_dateline) and random.random() < 0.99,
            "due_date": bernoulli("due date", 0.55, billing=0.7, shop=0.2, letter=0.15, receipt=0),
            "terms": bernoulli("terms", 0.25, shop=0.05, receipt=0),
            "period": bernoulli("period", 0.1, billing=0.35, receipt=0),
            "method": bernoulli("method", 0.1, shop=0.6, billing=0.25),
            "contact": bernoulli("contact", 0.2, billing=0, receipt=0.6),
            "tax_id": bernoulli("tax id in details", 0.15),
            "earlier_invoice": random.random() < (0.7 if data.amounts.total < 0 else 0.03),
            "amount_due": bernoulli("amount due above", 0.05, billing=0.3, receipt=0),
            "communication": bool(data.payment_reference) and bernoulli("communication above", 0.15),
        }
        label_keys = {name: name for name in is_shown if is_shown[name]}
        # A receipt may label its own number and date as those of the sale.
        for name, sale_key in (("invoice_number", "sale_number"), ("invoice_date", "sale_date")):
            if is_shown[name] and bernoulli(sale_key, 0, shop=0.1, billing=0.06, receipt=0.2):
                label_keys[name] = sale_key
        pairs = []
        for name, label_key in label_keys.items():
            label = renderer.render_label(label_key)
            value = renderer.render_date_with_remark(name) if name in DATE_FIELDS else renderer[name]
            if name == "invoice_number" and "#" not in label and bernoulli("number sign", 0.08):
                value = self.template.choice("sign", ["#", "# "]) + value
            pairs.append(KeyValue(label, value))
        return pairs

    def _insert_distractors(self, details: list[KeyValue]) -> list[KeyValue]:
        """Return `details` with other numbers, other dates and filler among them, in the template's order."""
        renderer, template, pairs = self.renderer, self.template, list(details)
        template_random = template.make_random("details order")
        min_count = 1 if template.kind == "shop" else 0
        for key, max_count in (("other_number", 3), ("other_date", 2)):
            if template.kind in ("billing", "receipt"):
                max_count -= 1
            count = template_random.randint(min_count, max_count)
            for label in template_random.sample(renderer.labels[key], count):
                value = renderer.render_date_with_remark(key) if key == "other_date" else renderer[key]
                pairs.insert(template_random.randint(0, len(pairs)), KeyValue(label, value))
        for _ in range(template.skewed_choice("strays", [0, 0, 1, 2])):
            value = renderer[template_random.choice(["filler_words", "filler_code", "other_number"])]
            pairs.insert(template_random.randint(0, len(pairs)), KeyValue(renderer["filler_words"], value))
        if template.bernoulli("details shuffled", 0.3):
            template_random.shuffle(pairs)
        return pairs

    def _render_heading(self, key: str, column: Column, y: float) -> float:
        heading = self.renderer.render_label(key)
        if self.template.bernoulli("heading colon", 0.5):
            heading += ":"
        spacing = self.template.skewed_choice("heading air", [0, 0.3, 0.8]) * self.canvas.line_height
        return self.canvas.draw_text(column, y, heading, bold=True) + spacing
