"""Every division of labelled data: into train, dev and test, and into the subsets of a learning curve.

No sentence or document of a user's dev or test split stays in the training split, not even as a copy.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from random import Random
from typing import Any

from ner_core.data.directory import assign_splits, format_files, match_splits
from ner_core.data.formats import list_labelled_files, read_directory_file, read_source
from ner_core.data.formats.source import NoLabelsError, logger
from ner_core.data.reader_options import DEFAULT_READER, ReaderOptions
from ner_core.data.tokens import normalize_token
from ner_core.data.types import Sentence
from ner_core.errors import InputError
from ner_core.paths import StrPath, expand_user

type DatasetSource = StrPath | Iterable[Any]  # what `read` takes or returns, or a mapping of splits
type Splits = dict[str, list[Sentence]]

SPLIT_NAMES = ("train", "dev", "test")
DEV_FRACTION = 0.15  # of the sentences or documents that a model is trained on, if no dev set is given
MAX_DEV_SENTENCES = 2000
MIN_DOCUMENTS_FOR_DEV = 10
MAX_BLOCK_SIZE = 50  # consecutive sentences that are held out together
_MISSING_SPLIT_DIVISORS = {"test": 5, "dev": 8}  # a corpus's missing split is this part of what remains


def read_splits(source: DatasetSource, reader: ReaderOptions = DEFAULT_READER) -> Splits:
    """Read `source` with `reader` for training, with the splits that its file names or its keys give.

    A lone file, and each file that is named for no split, is training data. Copies of test sentences are
    removed from it.
    """
    if datasets := _get_named_datasets(source):
        splits = {name: read_source(dataset, reader) for name, dataset in datasets.items()}
        directory = None
    elif directory := _get_directory(source):
        splits = _read_directory(directory, reader)
    else:
        return {"train": read_source(source, reader)}
    if "train" not in splits:
        kind = (
            "directory has only dev or test files; name a file"
            if directory
            else "data has no train split; pass one"
        )
        raise InputError(f"the {kind} to train on it", directory)
    return _remove_split_copies(splits, "test", directory or "labelled data")


def load_training_data(
    train: DatasetSource, dev: DatasetSource | None, reader: ReaderOptions = DEFAULT_READER
) -> tuple[list[Sentence], list[Sentence] | None]:
    """Return the sentences of `train`, and those of `dev` or else of the dev split of `train`, if any."""
    splits = read_splits(train, reader)
    if dev is None:
        return splits["train"], splits.get("dev")
    if "dev" in splits:
        logger.warning("The dev files of the training data are not used, because `dev` is given.")
    return splits["train"], load_evaluation_data(dev, reader, ["dev"])


def load_evaluation_data(
    source: DatasetSource, reader: ReaderOptions = DEFAULT_READER, splits: Sequence[str] = ("test", "dev")
) -> list[Sentence]:
    """Return the sentences of `source`, read with `reader`, to score a model on.

    If its files or its keys are named for splits, that is the first of `splits` that it has.
    """
    if datasets := _get_named_datasets(source):
        if (name := next((name for name in splits if name in datasets), None)) is None:
            raise InputError(f"the data has no {' or '.join(splits)} split; pass the split to score on")
        return read_source(datasets[name], reader)
    if not (path := _get_directory(source)):
        return read_source(source, reader)
    assignment = assign_splits(list_labelled_files(path), path)
    files = _group_files(assignment, path)
    if not any(assignment.values()):
        return _read_files(path, files["train"], reader)
    selected = next((name for name in splits if name in files), None)
    if selected is None:
        cause = f"the directory has {' and '.join(files)} files, but no {' or '.join(splits)} file"
        raise InputError(f"{cause}; name the file to score on", path)
    if len(files) > 1:
        logger.warning("%s: using only the %s split: %s", path, selected, format_files(files[selected]))
    return _read_files(path, files[selected], reader)


def read_corpus_splits(path: Path) -> Splits:
    """Read all three splits of a user's corpus at `path`. A missing one is held out of the training split."""
    splits = _remove_split_copies(read_splits(path), "dev", path)
    for name, divisor in _MISSING_SPLIT_DIVISORS.items():
        if name not in splits:
            distinct = _deduplicate(splits["train"], get_sentence_key)
            count = max(len(distinct) // divisor, 1)
            splits["train"], splits[name] = _hold_out_distinct(splits["train"], distinct, count, seed=0)
            if not splits[name]:
                raise InputError(f"too few different sentences to hold out a {name} set", path)
    return splits


def complete_catalogue_splits(splits: Splits) -> Splits:
    """Hold out the missing `splits` of a catalogue corpus. Copies stay, as in its published splits."""
    splits = dict(splits)
    for name, divisor in _MISSING_SPLIT_DIVISORS.items():
        if name not in splits:
            splits["train"], splits[name] = _hold_out(splits["train"], len(splits["train"]) // divisor, 0)
    return splits


def split_train_dev(
    sentences: list[Sentence], dev: list[Sentence] | None, seed: int
) -> tuple[list[Sentence], list[Sentence]]:
    """Return the training and dev sentences. Without `dev`, it is held out of `sentences` with `seed`."""
    if dev is not None:
        return remove_copies(sentences, dev, get_sentence_key, "dev"), dev
    distinct = _deduplicate(sentences, get_sentence_key)
    count = min(max(round(DEV_FRACTION * len(distinct)), 1), MAX_DEV_SENTENCES)
    train, dev = _hold_out_distinct(sentences, distinct, count, seed)
    if not dev:
        cause = "too few different sentences to hold out a dev set; label more, or pass `dev`."
        hint = " In a file of columns, an empty line ends each sentence." if len(sentences) == 1 else ""
        raise InputError(cause + hint)
    return train, dev


def split_documents[T](
    documents: Sequence[T], dev: Sequence[T] | None, seed: int, get_key: Callable[[T], Hashable]
) -> tuple[list[T], list[T]]:
    """Return the training and dev documents. Without `dev`, it is held out of `documents` with `seed`.

    Documents with equal `get_key` are copies. Too few documents give an empty dev set.
    """
    if dev is None:
        distinct = _deduplicate(documents, get_key)
        count = round(DEV_FRACTION * len(distinct)) if len(distinct) >= MIN_DOCUMENTS_FOR_DEV else 0
        dev = Random(seed).sample(distinct, count)
    return remove_copies(documents, dev, get_key, "dev"), list(dev)


def remove_copies[T](
    train: Sequence[T], held_out: Iterable[T], get_key: Callable[[T], Hashable], split: str
) -> list[T]:
    """Return `train` without the items whose `get_key` occurs in `held_out`, the split named `split`."""
    held_out_keys = set(map(get_key, held_out))
    remaining = [item for item in train if get_key(item) not in held_out_keys]
    if not remaining:
        raise InputError(f"all the training data is also in the {split} set; use a separate {split} set")
    return remaining


def get_sentence_key(sentence: Sentence) -> str:
    """Return what the copies of `sentence` share, however each is tokenized, normalized and labelled."""
    return normalize_token("".join(sentence.tokens))


def sample_subset[T](items: Sequence[T], percent: float, seed: int) -> list[T]:
    """Return `percent` of `items`, in their order. For one `seed`, a subset lies within every larger one."""
    return _partition(items, _shuffle_indices(len(items), seed), _count_percent(items, percent))[1]


def sample_sentences(sentences: Sequence[Sentence], percent: float, seed: int) -> list[Sentence]:
    """Return the subset that `partition_sentences` draws for the same arguments."""
    return partition_sentences(sentences, percent, seed)[1]


def partition_sentences(
    sentences: Sequence[Sentence], percent: float, seed: int
) -> tuple[list[Sentence], list[Sentence]]:
    """Return the rest of `sentences`, and a subset as `sample_subset` draws it, but with an entity in it."""
    order = _shuffle_indices(len(sentences), seed)
    if (first_labelled := next((index for index in order if sentences[index].spans), None)) is not None:
        order.insert(0, order.pop(order.index(first_labelled)))
    return _partition(sentences, order, _count_percent(sentences, percent))


def limit_sentences(sentences: list[Sentence], max_count: int) -> list[Sentence]:
    """Return at most `max_count` evenly spaced `sentences`, with an entity among them if any has one."""
    if max_count >= len(sentences):
        return sentences
    selected = [sentences[index * len(sentences) // max_count] for index in range(max_count)]
    if selected and not any(sentence.spans for sentence in selected):
        selected[0] = next((sentence for sentence in sentences if sentence.spans), selected[0])
    return selected


def _group_files(assignment: dict[Path, str | None], directory: Path) -> dict[str, list[Path]]:
    """Return the files of each split in `assignment`. Those that are named for none are training data."""
    if not assignment:
        raise InputError("there are no labelled files in the directory", directory)
    groups = {
        name: [file for file in assignment if (assignment[file] or "train") == name] for name in SPLIT_NAMES
    }
    return {name: files for name, files in groups.items() if files}


def _read_directory(directory: Path, reader: ReaderOptions) -> Splits:
    files = _group_files(assign_splits(list_labelled_files(directory), directory), directory)
    splits = {name: _read_files(directory, group, reader) for name, group in files.items()}
    if len(files) > 1:
        listed = "; ".join(f"{name}: {format_files(group)}" for name, group in files.items())
        logger.warning("%s: %s", directory, listed)
    return splits


def _read_files(directory: Path, files: list[Path], reader: ReaderOptions) -> list[Sentence]:
    """Beside a file that is named for a split, one without labels, such as a list of tags, is skipped."""
    named_files = {file for file in files if any(map(match_splits, file.parts))}
    sentences = []
    for file in files:
        try:
            sentences += read_directory_file(directory / file, reader)
        except NoLabelsError as error:
            if not named_files or file in named_files or error.line not in (None, 1):
                raise
            logger.warning("%s: left out, because %s", error.file, error.cause)
    if not sentences:
        raise InputError(f"there are no labelled sentences in {format_files(files)}", directory)
    return sentences


def _get_directory(source: DatasetSource) -> Path | None:
    return path if isinstance(source, str | PathLike) and (path := expand_user(source)).is_dir() else None


def _get_named_datasets(source: DatasetSource) -> dict[str, Any]:
    """Return the dataset of each split, if `source` maps the names of splits to datasets."""
    if not isinstance(source, Mapping):
        return {}
    datasets = {}
    for key, dataset in source.items():
        if len(names := match_splits(str(key))) != 1:
            return {}
        if (name := names.pop()) in datasets:
            raise InputError(f"several keys name the {name} split, such as {key!r}; pass one for each split")
        datasets[name] = dataset
    return datasets


def _remove_split_copies(splits: Splits, name: str, path: Path | str) -> Splits:
    if name not in splits:
        return splits
    train = remove_copies(splits["train"], splits[name], get_sentence_key, name)
    if copy_count := len(splits["train"]) - len(train):
        logger.warning("%s: left out training sentences that are also in %s: %d", path, name, copy_count)
    return splits | {"train": train}


def _deduplicate[T](items: Iterable[T], get_key: Callable[[T], Hashable]) -> list[T]:
    return list({get_key(item): item for item in items}.values())


def _hold_out_distinct(
    sentences: list[Sentence], distinct: list[Sentence], count: int, seed: int
) -> tuple[list[Sentence], list[Sentence]]:
    """Return the rest of `sentences`, and up to `count` of `distinct`. Every type stays in the rest."""
    rest, held_out = _hold_out(distinct, count, seed)
    if not rest:
        return sentences, []
    train_labels = {span.label for sentence in rest for span in sentence.spans}
    held_out = [sentence for sentence in held_out if {span.label for span in sentence.spans} <= train_labels]
    return remove_copies(sentences, held_out, get_sentence_key, "held-out"), held_out


def _hold_out(sentences: list[Sentence], count: int, seed: int) -> tuple[list[Sentence], list[Sentence]]:
    """Return the rest, and `count` sentences. Neighbours share a document's names, so they go in blocks."""
    block_size = min(max(count // 2, 1), MAX_BLOCK_SIZE)
    return _partition(sentences, _shuffle_indices(len(sentences), seed, block_size), count)


def _count_percent(items: Sequence[object], percent: float) -> int:
    return max(round(len(items) * percent / 100), 1)


def _shuffle_indices(count: int, seed: int, block_size: int = 1) -> list[int]:
    starts = list(range(0, count, block_size))
    Random(seed).shuffle(starts)
    return [index for start in starts for index in range(start, min(start + block_size, count))]


def _partition[T](items: Sequence[T], order: list[int], count: int) -> tuple[list[T], list[T]]:
    """Return the rest of `items`, and those at the first `count` indices of `order`."""
    return [items[index] for index in sorted(order[count:])], [
        items[index] for index in sorted(order[:count])
    ]
