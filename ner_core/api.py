"""The public functions. Each imports the application that `detect_task` selects, and no other."""

from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Literal, Unpack, cast

from ner_core.data.reader_options import ReaderKeywords, ReaderOptions
from ner_core.errors import InputError
from ner_core.paths import StrPath, expand_user

if TYPE_CHECKING:
    from ner_core.data.splits import DatasetSource
    from ner_core.invoices.extraction import Extraction
    from ner_core.invoices.extractor import Extractor
    from ner_core.text.tagger import Tagger

type Task = Literal["text", "invoice"]
type ModelSource = StrPath | Tagger | Extractor


def detect_task(*, model: ModelSource | None = None, preset: str | None = None, data: object = None) -> Task:
    """Return `invoice` if the `model`, the `preset` or the labelled `data` is for invoices."""
    if isinstance(model, str | PathLike):
        from ner_core import serialization

        if serialization.read_manifest(serialization.find_model(model))["about"].get("kind") == "invoice":
            return "invoice"
    elif model is not None and model.task == "invoice":
        return "invoice"
    if isinstance(data, str | PathLike) and expand_user(data).suffix.lower() in (".csv", ".tsv"):
        from ner_core.invoices.ground_truth_table import is_ground_truth_csv

        if is_ground_truth_csv(expand_user(data)):
            return "invoice"
    return "invoice" if preset == "character" else "text"


def load(model: StrPath, device: str = "auto") -> Tagger | Extractor:
    """Load `model`, a saved directory or a bundled model's name, onto `device`: auto, cpu, cuda or cuda:N."""
    from ner_core import serialization
    from ner_core.devices import find_device

    network, metadata = serialization.load_model(serialization.find_model(model), find_device(device))
    if metadata.get("kind") == "invoice":
        from ner_core.invoices.extractor import Extractor

        return Extractor.from_metadata(network, metadata)
    from ner_core.text.tagger import Tagger

    return Tagger.from_metadata(network, metadata)


def load_tagger(model: ModelSource, device: str = "auto") -> Tagger:
    """Return `model`, loaded onto `device` if it is a name or a path. It must be a tagger."""
    loaded = load(model, device) if isinstance(model, str | PathLike) else model
    if loaded.task != "text":
        raise InputError("this model extracts invoice fields: use `ner extract`, or pass a ground-truth CSV")
    return cast("Tagger", loaded)


def load_extractor(model: ModelSource, device: str = "auto") -> Extractor:
    """Return `model`, loaded onto `device` if it is a name or a path. It must be an extractor."""
    loaded = load(model, device) if isinstance(model, str | PathLike) else model
    if loaded.task != "invoice":
        raise InputError("this model tags text: use `ner tag`, or pass labelled sentences")
    return cast("Extractor", loaded)


@cache
def _load_bundled_extractor() -> Extractor:
    from ner_core.serialization import BUNDLED_MODELS

    return load_extractor(BUNDLED_MODELS / "invoice")


def extract(file: StrPath, model: StrPath | Extractor | None = None) -> Extraction:
    """Return the fields of the invoice `file`, by `model` or else by the bundled extractor.

    A path is loaded on each call: for many files, pass the result of `load`.
    """
    return (_load_bundled_extractor() if model is None else load_extractor(model)).extract(file)


def train(
    sentences: DatasetSource,
    dev: DatasetSource | None = None,
    *,
    model: str | None = None,
    source: ModelSource | None = None,
    transfer: str | None = None,
    keep_types: bool | None = None,
    vectors: StrPath | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    device: str = "auto",
    quiet: bool = False,
    **reader_options: Unpack[ReaderKeywords],
) -> Tagger | Extractor:
    """Train a tagger or an extractor. After an interruption, the same call resumes from the last epoch.

    Args:
        sentences: Anything that `read` takes or returns, a `DatasetDict`, or a CSV of invoices.
        dev: The same, for selecting the epoch and for scoring. By default it is held out of `sentences`.
        model: The name of a preset to train from random weights.
        source: A model to adapt instead.
        transfer: With `source`: `full`, or `tl-a` to `tl-d`.
        keep_types: With `source`: keep its types that `sentences` lack. By default, if they share one.
        vectors: Word vectors: a name, a path or `none`.
        epochs: By default chosen by the amount of data.
        batch_size: Likewise.
        seed: Determines the dev split, the initial weights, the batches and the dropout masks.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        quiet: Print no progress on standard error.
        reader_options: How `sentences` and `dev` are read, as in `read`. Invoices take only `encoding`.
    """
    from ner_core.training.options import TrainingOptions
    from ner_core.training.progress import show_progress

    options = TrainingOptions(
        preset=model, transfer=transfer, keep_types=keep_types, vectors=vectors, epochs=epochs,
        batch_size=batch_size, seed=seed, device=device, reader=ReaderOptions(**reader_options),
    )  # fmt: skip
    if source is not None and (model or vectors):
        raise InputError(
            "a `source` model determines the architecture and vectors; omit `model` and `vectors`"
        )
    with show_progress(enabled=not quiet):
        if detect_task(model=source, preset=model, data=sentences) == "invoice":
            from ner_core.invoices.train import train_extractor

            extractor = None if model else load_extractor(source or "invoice", device)
            return train_extractor(sentences, dev, extractor, options)
        from ner_core.text.train import train_tagger

        return train_tagger(sentences, dev, None if source is None else load_tagger(source, device), options)
