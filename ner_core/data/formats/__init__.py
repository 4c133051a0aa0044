"""Reading and writing labelled data. Each format has a module; docs/formats.md describes them."""

from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from ner_core.data.directory import find_labelled_files, format_files, list_files, match_splits
from ner_core.data.formats import detection, memory
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.source import add_error_location, logger, read_bytes, warn_skipped
from ner_core.data.reader_options import DEFAULT_READER, ReaderKeywords, ReaderOptions
from ner_core.data.types import Sentence
from ner_core.errors import InputError
from ner_core.paths import StrPath, expand_user

__all__ = ["read", "read_ontonotes"]

_ONTONOTES_SPLITS = {"train": "train", "dev": "development", "test": "test"}


def read(source: Any, **options: Unpack[ReaderKeywords]) -> list[Sentence]:
    """Return the sentences of `source`. What `options` leave open is detected, if only one reading fits.

    Args:
        source: A file or a directory; or a list of dicts or spaCy tuples, a data frame or a dataset.
        encoding: Of text files.
        labels: The names of integer tags, in order.
        format: The name of a format in docs/formats.md.
        token_column: The heading, key or number (from 1) of the column with the tokens or the text.
        tag_column: Likewise, with the tags or the spans.
        sentence_column: Likewise, with a value that changes at each new sentence.
        offsets: What spans count: `code-points`, `utf-16`, or another unit in docs/formats.md.
        overlaps: `refuse`, or `longest` to keep the longest of overlapping spans.
        on_error: `stop`, or `skip` to leave out each invalid record or sentence.
        empty_records: `keep`, `skip` or `skip-trailing`, for the texts that have no spans.
    """
    return read_source(source, ReaderOptions(**options))


def read_source(source: Any, options: ReaderOptions) -> list[Sentence]:
    """Return the sentences of `source`, as `read` does."""
    return [sentence for _, sentences in read_parts(source, options) for sentence in sentences]


def read_parts(source: Any, options: ReaderOptions) -> list[tuple[ReadContext, list[Sentence]]]:
    """Return the context and the sentences of each file of `source`. There is at least one sentence."""
    if not isinstance(source, str | PathLike):
        contexts, path = [ReadContext(options)], None
    else:
        with add_error_location(path := expand_user(source)):
            if path.is_dir():
                contexts = [
                    ReadContext(options, path / file, is_in_directory=True) for file in _list_all_splits(path)
                ]
            else:
                contexts = [ReadContext(options, path)]
    parts = [(context, _read_part(source, context)) for context in contexts]
    if not any(sentences for _, sentences in parts):
        counts = {name: count for context in contexts for name, count in context.skipped.items() if count}
        skipped = f"; left out {', '.join(counts)}" if counts else ""
        cause = "there are no labelled sentences in it" if path else "there are no sentences"
        raise InputError(cause + skipped, path)
    return parts


def read_directory_file(path: Path, options: ReaderOptions) -> list[Sentence]:
    """Read `path`, one of several files in a directory. It may have no sentence."""
    return _read_part(path, ReadContext(options, path, is_in_directory=True))


def read_ontonotes(folder: StrPath, split: str, *, include_telephone: bool = False) -> list[Sentence]:
    """Read `split` of English OntoNotes 5.0 from the CoNLL-2012 tree in the directory `folder`.

    The genre `tc` (telephone conversations) is skipped unless `include_telephone` is true.
    """
    if split not in _ONTONOTES_SPLITS:
        raise InputError(f"OntoNotes has the splits train, dev and test, got {split!r}")
    root = Path(expand_user(folder), _ONTONOTES_SPLITS[split], "data", "english", "annotations")
    with add_error_location(root):
        all_files = [file for file in list_files(root) if file.name.endswith("gold_conll")]
    files = [file for file in all_files if include_telephone or file.relative_to(root).parts[0] != "tc"]
    if not files:
        cause = "there are no *gold_conll files; pass the directory that holds train, development and test"
        raise InputError(cause, root)
    warn_skipped(root, len(all_files) - len(files), "files of the genre tc")
    return [sentence for file in files for sentence in read_directory_file(file, DEFAULT_READER)]


def list_labelled_files(directory: Path) -> list[Path]:
    """Return the labelled files of `directory`, relative to it, and report its other files."""
    files, others = find_labelled_files(directory)
    warn_skipped(directory, len(others), f"other files ({format_files(others)})")
    return files


def _list_all_splits(directory: Path) -> list[Path]:
    files = list_labelled_files(directory)
    splits = {split for file in files for split in match_splits(file.parts[0])}
    if len(splits) > 1:
        logger.warning(
            "%s: reading it merges its splits (%s); `train` and `evaluate` keep them separate",
            directory,
            ", ".join(sorted(splits)),
        )
    return files


def _read_part(source: Any, context: ReadContext) -> list[Sentence]:
    """Read the file of `context`, or `source` from memory if it has none."""
    if context.path is None:
        with context.number_records():
            sentences = memory.read(source, context)
    else:
        if context.path.suffix == ".txt" and context.options.format in (None, "brat"):
            annotation_path = context.path.with_suffix(".ann")
            context.path = annotation_path if annotation_path.is_file() else context.path
        with add_error_location(context.path), context.number_records():
            sentences = detection.read_data(read_bytes(context.path), context.path, context)
    context.report_skipped()
    return sentences
