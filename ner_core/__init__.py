"""Two named-entity recognition papers replicated, on a fast BiLSTM-CRF for your own data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ner_core.errors import InputError

if TYPE_CHECKING:
    from ner_core.api import extract, load, train
    from ner_core.data.formats import read
    from ner_core.data.formats.writing import write
    from ner_core.invoices.extractor import Extractor
    from ner_core.text.tagger import Tagger

__all__ = ["Extractor", "InputError", "Tagger", "extract", "load", "read", "train", "write"]
_MODULES = {
    "Extractor": "invoices.extractor",
    "Tagger": "text.tagger",
    "extract": "api",
    "load": "api",
    "read": "data.formats",
    "train": "api",
    "write": "data.formats.writing",
}


def __getattr__(name: str) -> Any:
    """Import each public name on first use, so that `ner --help` and `read` do not wait for torch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'ner_core' has no attribute {name!r}")
    return getattr(import_module(f"ner_core.{_MODULES[name]}"), name)
