"""`ner evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ner_core.cli.options import LABELLED, Device, Model, add_reader_options
from ner_core.data.reader_options import ReaderOptions
from ner_core.errors import InputError


@add_reader_options
def evaluate(
    model: Model,
    file: Annotated[Path, Argument(metavar="FILE", help=LABELLED)],
    as_json: Annotated[bool, Option("--json", help="Print JSON, with scores from 0 to 1.")] = False,
    split: Annotated[
        str | None, Option(help="Of invoices: only rows with this in their column split.")
    ] = None,
    device: Device = "auto",
    *,
    reader: ReaderOptions,
) -> None:
    """Score a model on labelled sentences or on invoices."""
    from ner_core.api import detect_task, load_extractor, load_tagger

    if detect_task(model=model, data=file) == "invoice":
        from ner_core.invoices.ground_truth import read_ground_truth

        scores = load_extractor(model, device).evaluate(
            read_ground_truth(file, encoding=reader.encoding, split=split)
        )
    else:
        from ner_core.data.splits import load_evaluation_data

        if split:
            raise InputError("`--split` selects rows of an invoice CSV; for text, name the split's file")
        sentences = load_evaluation_data(file, reader)
        scores = load_tagger(model, device).evaluate(sentences)
    print(scores.to_json() if as_json else scores)
