"""A text with its predicted entities: as JSON, as a table, and as highlighted HTML for Jupyter."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

from ner_core.data.types import Entity

if TYPE_CHECKING:
    import pandas as pd

_LABEL_COLORS = ("#bfe0f5", "#f9d2b3", "#b5e6d7", "#f0d0e2", "#f8efa8", "#dcdcdc")
MAX_RENDERED_TEXTS = 200  # of a `PredictionList`


@dataclass(frozen=True)
class Prediction:
    """The `entities` of `text`. `fields` has the other fields of the JSON record that held the text."""

    text: str
    entities: list[Entity]
    fields: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)

    def to_json(self) -> str:
        """Return one line of ASCII JSON with `fields`, and the keys `text` and `entities`."""
        entities = [vars(entity) for entity in self.entities]
        return json.dumps(self.merge_fields({"text": self.text, "entities": entities}))

    def merge_fields(self, output: dict[str, Any]) -> dict[str, Any]:
        """Return `fields` and `output` as one record. A field that `output` also has is renamed `input_*`."""
        if not self.fields:
            return output
        record = {}
        for name, value in self.fields.items():
            if name in output:
                while name in output or name in self.fields:
                    name = f"input_{name}"
            record[name] = value
        return record | output

    def _repr_html_(self) -> str:
        fragments, offset = [], 0
        for entity in self.entities:
            color = _LABEL_COLORS[zlib.crc32(entity.label.encode(errors="replace")) % len(_LABEL_COLORS)]
            title = "" if entity.confidence is None else f' title="confidence {entity.confidence:.2f}"'
            fragments += [
                escape(self.text[offset : entity.start]),
                f'<mark{title} style="background:{color};color:#000;padding:.1em .3em;border-radius:.3em">',
                f'{escape(entity.text)} <b style="font-size:.7em">{escape(entity.label)}</b></mark>',
            ]
            offset = entity.end
        attributes = 'class="tex2jax_ignore mathjax_ignore" style="line-height:2;white-space:pre-wrap"'
        return f"<div {attributes}>{''.join(fragments)}{escape(self.text[offset:])}</div>"


class PredictionList(list[Prediction]):
    """The `predictions` of many texts. `row_labels` is the index of the pandas object that held them."""

    def __init__(self, predictions: Iterable[Prediction] = (), row_labels: Iterable[Any] = ()) -> None:
        super().__init__(predictions)
        # Paired now, so that the labels stay correct when the list is sorted or filtered in place.
        self._labelled_rows = list(zip(self, row_labels, strict=False))

    def to_dataframe(self) -> pd.DataFrame:
        """Return one row for each entity. `row` is its text's pandas index label, or else its list index."""
        import pandas as pd

        labels = {id(prediction): label for prediction, label in self._labelled_rows}
        rows = [
            {"row": labels.get(id(prediction), index), **vars(entity)}
            for index, prediction in enumerate(self)
            for entity in prediction.entities
        ]
        return pd.DataFrame(rows, columns=["row", "start", "end", "text", "label", "confidence"])

    def _repr_html_(self) -> str:
        html = "".join(prediction._repr_html_() for prediction in self[:MAX_RENDERED_TEXTS])
        if len(self) > MAX_RENDERED_TEXTS:
            html += f"<p>and {len(self) - MAX_RENDERED_TEXTS:,} more</p>"
        return html
