"""The state of reading one source: its options, what was detected, and what was skipped."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ner_core.data.formats.source import NoLabelsError, logger, warn_skipped
from ner_core.data.reader_options import ReaderOptions, format_option
from ner_core.errors import InputError


@dataclass
class ReadContext:
    """`path` is `None` for data in memory. `details` has what `ner info` shows, such as the format."""

    options: ReaderOptions
    path: Path | None = None
    is_in_directory: bool = False
    location_unit: str = "line"  # or `record`, in a source without lines
    features: Mapping[str, Any] = field(default_factory=dict)  # of a Hugging Face dataset, by column
    details: dict[str, str] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    first_error: InputError | None = None

    @property
    def name(self) -> str:
        """The source, as messages name it."""
        return str(self.path or "labelled data")

    def reject_record(self, error: InputError, line: int | None = None) -> None:
        """Raise `error`, of the record or sentence at `line`. With `on_error="skip"`, count it instead."""
        if isinstance(error, ReadingError):
            raise error
        line = error.line or line
        if self.options.on_error == "stop":
            advice = f". To leave out invalid records, pass {format_option('on_error', 'skip')}"
            cause = error.cause if isinstance(error, NoLabelsError) else error.cause + advice
            raise type(error)(cause, error.file, line) from None
        self.skipped["invalid records"] += 1
        self.first_error = self.first_error or InputError(error.cause, line=line)

    @contextmanager
    def number_records(self) -> Iterator[None]:
        """Report the line of an error as a record number, if the source has no lines."""
        try:
            yield
        except InputError as error:
            if self.location_unit == "line" or not error.line:
                raise
            raise type(error)(f"record {error.line}: {error.cause}", error.file) from None

    def report_skipped(self) -> None:
        """Log a warning for each kind of item that was skipped."""
        for description, count in self.skipped.items():
            warn_skipped(self.name, count, description)
        if error := self.first_error:
            location = f"{self.location_unit} {error.line}"
            logger.warning("%s: the first invalid record is at %s: %s", self.name, location, error.cause)


class ReadingError(InputError):
    """The options do not determine how the whole source is read, so skipping a record would not help."""


def make_ambiguity_error(
    question: str, option: str, readings: Mapping[Any, str], line: int | None = None
) -> ReadingError:
    """Return the error for `question`. `readings` maps each value of `option` to a sample of its result."""
    lines = (f"\n  {format_option(option, value)}: {sample}" for value, sample in readings.items())
    return ReadingError(f"{question}. Pass one of:{''.join(lines)}", line=line)
