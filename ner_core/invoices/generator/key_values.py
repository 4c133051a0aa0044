"""The arrangements of labels and their values."""

from itertools import batched
from typing import Literal, NamedTuple

from ner_core.invoices.generator.canvas import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT, Canvas, Column
from ner_core.invoices.generator.template import Template

type Arrangement = Literal[
    "columns",  # labels and values are both left-aligned
    "justified",  # labels are left-aligned, and values right-aligned
    "flush",  # labels are right-aligned
    "inline",  # each value follows its label after a space
    "flowing",  # all pairs are in one paragraph
    "stacked",  # each value is below its label
    "header",  # a row of labels is above a row of values
]


class KeyValue(NamedTuple):
    label: str
    value: str


def render_key_values(
    canvas: Canvas,
    template: Template,
    name: str,
    arrangement: Arrangement,
    pairs: list[KeyValue],
    column: Column,
    y: float,
) -> float:
    """Draw `pairs` on `canvas` in `column` from `y` down, and return the position below them.

    `name` is the prefix of the choices of `template` that refine `arrangement`.
    """
    if not pairs:
        return y
    if arrangement == "header":
        return _render_header_rows(canvas, template, name, pairs, column, y)
    pairs = _add_punctuation(template, name, arrangement, pairs)
    if arrangement == "flowing":
        separator = template.choice(f"{name} between", [" | ", " · ", "      ", " - ", ", "])
        return canvas.draw_text(column, y, separator.join(f"{label} {value}" for label, value in pairs))

    bold = template.bernoulli(f"{name} bold", 0.4)
    row_spacing = canvas.line_height * template.skewed_choice(f"{name} air", [0, 0.2, 0.5, 0.9])
    if arrangement == "stacked":
        for label, value in pairs:
            y = canvas.draw_text(column, y, label, scale=0.9, bold=bold)
            y = canvas.draw_text(column, y, value) + row_spacing
        return y

    label_width = max(canvas.measure_text(label, bold=bold) for label, _ in pairs)
    value_width = max(canvas.measure_text(value) for _, value in pairs)
    free_width = column.width - label_width - value_width
    if arrangement == "inline" or free_width < canvas.font_size:
        for label, value in pairs:
            y = canvas.draw_text(column, y, f"{label} {value}")
        return y

    gap = min(free_width, canvas.font_size * template.choice(f"{name} gap", [0.6, 1.5, 3, 5, 8, 100]))
    label_left = column.left + (free_width - gap) * column.align
    value_left = label_left + label_width + gap
    label_align = value_align = ALIGN_LEFT
    if arrangement == "flush":
        label_align = ALIGN_RIGHT
    if arrangement == "justified" or (arrangement == "flush" and template.bernoulli(f"{name} to right", 0.7)):
        value_align = ALIGN_RIGHT
    for label, value in pairs:
        canvas.draw_line(label_left + label_width * label_align, y, label, align=label_align, bold=bold)
        canvas.draw_line(value_left + value_width * value_align, y, value, align=value_align)
        y += canvas.line_height + row_spacing
    return y


def _add_punctuation(
    template: Template, name: str, arrangement: Arrangement, pairs: list[KeyValue]
) -> list[KeyValue]:
    """Add the template's colons or dot leaders to `pairs`, if it has any."""
    if template.bernoulli(f"{name} colon", 0.85 if arrangement in ("inline", "flowing") else 0.45):
        if arrangement == "columns" and template.bernoulli(f"{name} colons aligned", 0.25):
            return [KeyValue(label, f": {value}") for label, value in pairs]
        colon = " :" if template.language == "fr" else ":"
        return [KeyValue(label + colon if label else "", value) for label, value in pairs]
    if arrangement in ("columns", "justified") and template.bernoulli(f"{name} leaders", 0.06):
        return [KeyValue(f"{label} {'.' * max(3, 26 - len(label))}", value) for label, value in pairs]
    return pairs


def _render_header_rows(
    canvas: Canvas, template: Template, name: str, pairs: list[KeyValue], column: Column, y: float
) -> float:
    max_text_width = max(canvas.measure_text(text, bold=True) for pair in pairs for text in pair)
    pairs_per_row = max(1, min(len(pairs), int(column.width // (max_text_width + 1.5 * canvas.font_size))))
    cell_width = column.width / pairs_per_row
    align = template.skewed_choice(f"{name} header align", [ALIGN_LEFT, ALIGN_CENTER, ALIGN_RIGHT])
    value_distance = canvas.line_height * template.uniform(f"{name} drop", 1, 1.9)
    for row in batched(pairs, pairs_per_row, strict=False):
        canvas.draw_rectangle(column.left, y - 1, column.width, canvas.line_height)
        for index, (label, value) in enumerate(row):
            x = column.left + (index + align) * cell_width
            canvas.draw_line(x, y, label, align=align, bold=True)
            canvas.draw_line(x, y + value_distance, value, align=align)
        y += value_distance + 1.8 * canvas.line_height
    return y
