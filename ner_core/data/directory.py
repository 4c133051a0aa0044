"""The labelled files in a directory, and the split that the name of each assigns it to."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ner_core.errors import InputError

_SPLIT_WORDS = {
    "train": "train|training",
    "dev": "dev|devel|development|val|valid|validation|eval|evaluation|testa",
    "test": "test|tests|testing|testb|holdout|heldout",
}
# A whole word, or a common compound such as `testdata`.
_SPLIT_PATTERNS = {
    split: re.compile(f"(?:my|ner)?(?:{words})(?:data|dataset|set|file|split)?", re.I)
    for split, words in _SPLIT_WORDS.items()
}
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![^\W\d_A-Z])")  # also splits camelCase
_UNLABELLED_NAME = re.compile(
    r"^(readme|licen[cs]e|manifest|changelog)\b|^~\$"
    r"|\.(md|rst|conf|ya?ml|toml|ini|py|sh|log|ipynb|pdf|png|jpe?g|db)$",
    re.I,
)


def list_files(directory: Path) -> list[Path]:
    """Return the files below `directory`, sorted. Follows symbolic links, and skips hidden names."""

    def walk(parent: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
        for path in sorted(parent.glob("[!.]*")):
            if not path.is_dir():
                yield path
            elif (target := path.resolve()) not in ancestors:  # else the link is a cycle
                yield from walk(path, ancestors | {target})

    root = directory.resolve()
    return list(walk(directory, frozenset([root, *root.parents])))


def find_labelled_files(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the labelled files of `directory`, and its other files. Both are relative to it.

    The directory, and each subdirectory that is named for a split, gives its brat pairs at any depth; else
    its `*gold_conll` files at any depth; else the files directly in it.
    """
    files = [path.relative_to(directory) for path in list_files(directory)]
    files_by_root = defaultdict(list)
    for file in files:
        is_in_split_directory = len(file.parts) > 1 and match_splits(file.parts[0])
        files_by_root[Path(file.parts[0] if is_in_split_directory else "")].append(file)
    labelled = sorted(file for root, group in files_by_root.items() for file in _select_files(root, group))
    used = {*labelled, *(file.with_suffix(".txt") for file in labelled if file.suffix == ".ann")}
    return labelled, [file for file in files if file not in used]


def match_splits(name: str) -> set[str]:
    """Return the splits that a word of the file or directory `name` stands for."""
    words = _WORD.findall(name)
    return {split for split, pattern in _SPLIT_PATTERNS.items() if any(map(pattern.fullmatch, words))}


def assign_splits(files: Sequence[Path], directory: Path) -> dict[Path, str | None]:
    """Map each of `files`, relative to `directory`, to the split in the outermost part of its path."""
    # A brat file is named for its document, so the `test` in `blood_test.ann` is usually no split.
    are_all_named = all(any(map(match_splits, file.parts)) for file in files if file.suffix == ".ann")
    assignment: dict[Path, str | None] = dict.fromkeys(files)
    for file in files:
        is_document_name = file.suffix == ".ann" and not are_all_named and len(_WORD.findall(file.stem)) > 1
        names = file.parent.parts if is_document_name else file.parts
        splits = next(filter(None, map(match_splits, names)), set())
        if len(splits) > 1:
            cause = f"the name matches two splits, {' and '.join(sorted(splits))}; rename or move the file"
            raise InputError(cause, directory / file)
        assignment[file] = min(splits, default=None)
    return assignment


def format_files(files: Sequence[Path], max_count: int = 10) -> str:
    """List the first `max_count` of `files` for a message."""
    listed = ", ".join(file.as_posix() for file in files[:max_count])
    return f"{listed} and {len(files) - max_count:,} more" if len(files) > max_count else listed


def _select_files(root: Path, files: list[Path]) -> list[Path]:
    direct = [file for file in files if file.parent == root and not _UNLABELLED_NAME.search(file.name)]
    nested = [file for file in files if file.suffix == ".ann"]
    nested = nested or [file for file in files if file.name.endswith("gold_conll")]
    if not nested:
        return direct
    used = {*nested, *(file.with_suffix(".txt") for file in nested)}
    return nested + [file for file in direct if file not in used and match_splits(file.name)]
