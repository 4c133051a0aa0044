"""`ner tag`."""

import os
import sys
from dataclasses import replace
from typing import Annotated

import typer
from typer import Argument, Option

from ner_core.cli.options import Device, Model, OutputFormat


def tag(
    model: Model,
    file: Annotated[
        typer.FileBinaryRead, Argument(metavar="[FILE|-]", help="UTF-8 text or JSON Lines.")
    ] = "-",  # type: ignore[assignment]
    text_field: Annotated[
        str | None, Option(metavar="NAME", help="The field of each JSON Lines record to tag. [default: text]")
    ] = None,
    to: OutputFormat = "jsonl",
    device: Device = "auto",
) -> None:
    """Find the entities in each line of text or JSON. The other fields of a JSON record are kept."""
    from ner_core.api import load_tagger
    from ner_core.data.formats.writing import Writer
    from ner_core.data.lines import read_text_batches
    from ner_core.text.parallel import tag_batches

    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # its threads do not survive a fork
    writer = Writer(to)  # validates `to` before the model loads
    tagger = load_tagger(model, device)
    writer = replace(writer, splitter=tagger.splitter)
    batches = read_text_batches(file, getattr(file, "name", "<stdin>"), text_field)  # type: ignore[arg-type]
    for chunk in writer.join(tag_batches(tagger, batches, writer.encode)):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
