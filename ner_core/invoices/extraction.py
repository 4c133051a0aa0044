"""The result for one document: as JSON, as a CSV row, and in Jupyter as a table and page images."""

import base64
import dataclasses
import io
import json
from html import escape
from pathlib import Path

from ner_core.files import escape_csv_formula
from ner_core.invoices.document import Document
from ner_core.invoices.fields import FIELDS
from ner_core.invoices.page_image import render_page
from ner_core.invoices.selection import Fields

COLUMNS = ("document", *FIELDS, "problem")
MAX_DISPLAYED_PAGES = 4  # in Jupyter


def get_values(fields: Fields) -> dict[str, str | None]:
    """Return the normalised value of each of `fields`, or None for an absent one."""
    return {name: field.value if field else None for name, field in fields.items()}


@dataclasses.dataclass(frozen=True)
class Extraction:
    """The `fields` of the file named `document`. Its `path` and `content` are kept to display it."""

    document: str
    fields: Fields
    path: Path = dataclasses.field(repr=False, compare=False)
    content: Document = dataclasses.field(repr=False, compare=False)

    def to_json(self) -> str:
        """Return one line of JSON with the keys `document` and `fields`."""
        fields = {name: vars(field) if field else None for name, field in self.fields.items()}
        return json.dumps({"document": self.document, "fields": fields})

    def to_row(self) -> list[str]:
        """Return a CSV cell for each of `COLUMNS`."""
        problems = (
            f"{name}: {field.problem}" for name, field in self.fields.items() if field and field.problem
        )
        cells = (self.document, *get_values(self.fields).values(), "; ".join(problems))
        return [escape_csv_formula(cell or "") for cell in cells]

    def _repr_html_(self) -> str:
        pages = sorted({field.page for field in self.fields.values() if field}) or [1]
        return self._render_table() + "".join(map(self._render_image, pages[:MAX_DISPLAYED_PAGES]))

    def _render_table(self) -> str:
        rows = [["field", "value", "confidence", "problem"]]
        for name, field in self.fields.items():
            if field:
                rows.append([name, field.value, f"{field.confidence:.2f}", field.problem or ""])
            else:
                rows.append([name, "", "", ""])
        html_rows = (
            "".join(f'<td style="text-align:left">{escape(cell)}</td>' for cell in row) for row in rows
        )
        return f'<table class="tex2jax_ignore mathjax_ignore"><tr>{"</tr><tr>".join(html_rows)}</tr></table>'

    def _render_image(self, page: int) -> str:
        boxes = [(name, field.box) for name, field in self.fields.items() if field and field.page == page]
        png = io.BytesIO()
        render_page(self.content, page, boxes, self.path).save(png, "png")
        data = base64.b64encode(png.getvalue()).decode()
        return f'<img alt="page {page}" style="max-width:100%" src="data:image/png;base64,{data}">'
