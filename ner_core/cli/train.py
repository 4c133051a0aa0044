"""`ner train`."""

import sys
import tempfile
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import ner_core
from ner_core.cli.options import LABELLED, Device, add_reader_options
from ner_core.data.reader_options import ReaderOptions
from ner_core.errors import InputError
from ner_core.paths import expand_user, get_cache_path

if TYPE_CHECKING:
    from ner_core import Extractor, Tagger


@add_reader_options
def train(
    file: Annotated[Path, Argument(metavar="TRAIN", help=LABELLED)],
    out: Annotated[Path, Option(help="A new or empty directory for the model.")],
    dev: Annotated[Path | None, Option(help="[default: TRAIN's dev files, or held out of TRAIN]")] = None,
    model: Annotated[str | None, Option(help="A preset, such as word-char or delayed-cnn.")] = None,
    source: Annotated[
        str | None, Option("--from", help="A model to adapt: a directory, `gene` or `invoice`.")
    ] = None,
    transfer: Annotated[
        str | None, Option(help="With --from: full, or tl-a to tl-d. [default: full]")
    ] = None,
    keep_types: Annotated[
        bool | None,
        Option(help="With --from: keep tagging types that TRAIN lacks. [default: if they share a type]"),
    ] = None,
    vectors: Annotated[str | None, Option(help="A name, a file, or none. [default: biomed]")] = None,
    epochs: Annotated[int | None, Option(help="[default: by the size of TRAIN]")] = None,
    batch_size: Annotated[int | None, Option(help="[default: by the size of TRAIN]")] = None,
    seed: int = 0,
    half: Annotated[bool, Option("--half", help="Store the weights in 16 bits.")] = False,
    device: Device = "auto",
    *,
    reader: ReaderOptions,
) -> None:
    """Train a model on labelled sentences or on invoices, and save it.

    After an interruption, the same command resumes from the last epoch.
    """
    from ner_core.api import detect_task
    from ner_core.data.splits import DatasetSource, load_training_data
    from ner_core.files import check_output_directory

    output_directory = expand_user(out)
    check_output_directory(output_directory)
    train_data: DatasetSource = file
    dev_data: DatasetSource | None = dev
    if detect_task(model=source, preset=model, data=file) == "text":  # report a bad file before torch loads
        train_data, dev_data = load_training_data(file, dev, reader)
    trained = ner_core.train(
        train_data, dev_data,
        model=model, source=source, transfer=transfer, keep_types=keep_types, vectors=vectors,
        epochs=epochs, batch_size=batch_size, seed=seed, device=device, encoding=reader.encoding,
    )  # fmt: skip
    save_or_rescue(trained, output_directory, half=half)


def save_or_rescue(trained: Tagger | Extractor, output_directory: Path, *, half: bool) -> None:
    """Save `trained` in `output_directory`. On failure, save it elsewhere and name that path in an error."""
    from safetensors import SafetensorError

    name = f"ner-model-{uuid.uuid4().hex[:8]}"
    failures = []
    for directory in (output_directory, get_cache_path("unsaved", name), Path(tempfile.gettempdir(), name)):
        try:
            trained.save(directory, half=half)
        except (InputError, OSError, SafetensorError) as error:
            failures.append(error.cause if isinstance(error, InputError) else str(error))
            continue
        if failures:
            cause = f"the model could not be saved here ({failures[0]}). It is saved in {directory}: move it."
            raise InputError(cause, output_directory)
        print(f"Saved in {output_directory}.", file=sys.stderr)
        return
    raise InputError(f"the model could not be saved here ({failures[0]}), nor in the cache", output_directory)
