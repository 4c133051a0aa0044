"""The options that say how labelled data is read. The command line and Python share their names."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from ner_core.errors import InputError

type Column = str | int  # a heading or a record's key, or a column number that counts from 1

RECORD_FORMATS = ("jsonl", "huggingface", "gliner", "doccano", "prodigy", "label-studio")
FILE_FORMATS = (
    "conll", "conllu", "conll2012", "iob", "webanno", "brat", "pubtator", "bioc", "parquet", "spacy",
)  # fmt: skip
OUTPUT_FORMATS = ("jsonl", "conll", "label-studio", "spacy")
CHOICES = {
    "format": FILE_FORMATS + RECORD_FORMATS,
    "offsets": (
        "code-points", "utf-16", "code-points-lf", "utf-16-lf", "utf-8", "inclusive", "tokens",
        "tokens-inclusive",
    ),
    "overlaps": ("refuse", "longest"),
    "on_error": ("stop", "skip"),
    "empty_records": ("keep", "skip", "skip-trailing"),
}  # fmt: skip


class ReaderKeywords(TypedDict, total=False):
    """The fields of `ReaderOptions`, as keyword arguments of the public functions."""

    encoding: str
    labels: Sequence[str] | None
    format: str | None
    token_column: Column | None
    tag_column: Column | None
    sentence_column: Column | None
    offsets: str | None
    overlaps: str
    on_error: str
    empty_records: str | None


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """`ner_core.read` documents the fields. `None` means that the reader detects the value."""

    encoding: str = "utf-8"
    labels: Sequence[str] | None = None
    format: str | None = None
    token_column: Column | None = None
    tag_column: Column | None = None
    sentence_column: Column | None = None
    offsets: str | None = None
    overlaps: str = "refuse"
    on_error: str = "stop"
    empty_records: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.labels, str):
            object.__setattr__(self, "labels", self.labels.split(",") if self.labels else None)
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            if value not in choices and value != getattr(ReaderOptions, name):
                raise InputError(f"`{name}` must be one of {', '.join(choices)}, got {value!r}")


DEFAULT_READER = ReaderOptions()


def format_option(name: str, value: Column) -> str:
    """Return the option `name` set to `value`, as it is written on the command line and in Python."""
    return f"`--{name.replace('_', '-')} {shlex.quote(str(value))}` (Python: `{name}={value!r}`)"
