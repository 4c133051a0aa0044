"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from ner_core.data.reader_options import CHOICES, ReaderOptions

LABELLED = "A labelled file, a directory of them, or a CSV of invoices and their true values."
Model = Annotated[
    str, Argument(metavar="MODEL", help="A model's directory, or the bundled `gene` or `invoice`.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
OutputFormat = Annotated[str, Option(metavar="FORMAT", help="jsonl, conll, label-studio or spacy.")]

# The placeholder and the help of each field of `ReaderOptions`.
_READER_HELP = {
    "encoding": ("NAME", "Of the labelled files."),
    "labels": ("TAGS", "Names for integer tags, in order: O,B-PER,I-PER."),
    "format": ("NAME", f"{', '.join(CHOICES['format'])}. [default: detected]"),
    "token_column": ("COLUMN", "The heading, key or number of the tokens or the text. [default: detected]"),
    "tag_column": ("COLUMN", "Likewise, of the tags or the spans."),
    "sentence_column": ("COLUMN", "Likewise, of a value that changes at each new sentence."),
    "offsets": ("UNIT", f"What spans count: {', '.join(CHOICES['offsets'])}. [default: detected]"),
    "overlaps": ("refuse|longest", "What to do with overlapping spans."),
    "on_error": ("stop|skip", "What to do with an invalid record or sentence."),
    "empty_records": ("keep|skip|skip-trailing", "What to do with texts that have no spans."),
}


def add_reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the parameter `reader` of `command` by an option for each field of `ReaderOptions`."""
    signature = inspect.signature(command)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "reader"]
    for field in fields(ReaderOptions):
        metavar, description = _READER_HELP[field.name]
        option = Option(f"--{field.name.replace('_', '-')}", metavar=metavar, help=description)
        parameters.append(
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=Annotated[str | None, option],
            )
        )

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        reader = ReaderOptions(**{name: arguments.pop(name) for name in _READER_HELP})
        command(**arguments, reader=reader)

    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
