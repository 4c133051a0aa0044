"""A corpus: train, dev and test sentences from the catalogue, the bundled sample or a user's files."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from ner_core.data.catalogue import fetch_file, load_catalogue
from ner_core.data.directory import list_files
from ner_core.data.formats import read, read_ontonotes
from ner_core.data.splits import (
    SPLIT_NAMES,
    Splits,
    complete_catalogue_splits,
    limit_sentences,
    read_corpus_splits,
)
from ner_core.data.types import Sentence
from ner_core.errors import InputError
from ner_core.files import hash_file, hash_json
from ner_core.paths import BUNDLED_ROOT, expand_user

SAMPLE_PREFIX = "sample-"
_EXTRA_TEST_SETS = {"conll2003": ("conllpp",)}


@dataclass(frozen=True)
class Corpus:
    source: str  # a name in the catalogue, `sample-...`, a directory or one file
    limit: int | None = None  # at most this many training sentences, and half as many of each other split

    def __post_init__(self) -> None:
        if not self._is_in_catalogue and not self._path.exists():
            names = ", ".join(name for name, entry in load_catalogue().items() if "train" in entry.files)
            cause = f"no such corpus; pass a labelled file, a directory of them, or one of {names}"
            raise InputError(cause, self.source)

    @property
    def name(self) -> str:
        if self.is_ontonotes:
            return "ontonotes"
        return self.source if self._is_in_catalogue or self.is_sample else self._path.name

    @property
    def is_sample(self) -> bool:
        return self.source in (SAMPLE_PREFIX + kind for kind in ("news", "gene", "protein"))

    @property
    def is_ontonotes(self) -> bool:
        return not self._is_in_catalogue and (self._path / "train" / "data" / "english").is_dir()

    @property
    def test_splits(self) -> tuple[str, ...]:
        """The names of the test splits."""
        return ("test", *_EXTRA_TEST_SETS.get(self.source, ()))

    def describe(self) -> dict[str, object]:
        """Return the name, the limit, and a hash that changes with the contents of any split.

        The files of a catalogue corpus are pinned, so they are not read.
        """
        if self._is_in_catalogue:
            contents = hash_json(
                {split: file.sha256 for split, file in load_catalogue()[self.source].files.items()}
            )
        elif self.is_ontonotes:
            contents = _hash_ontonotes(self._path, _stat_files(self._path))
        else:
            contents = _hash_splits(self._path, _stat_files(self._path), is_sample=self.is_sample)
        return {"name": self.name, "contents": contents, "limit": self.limit}

    def split(self, name: str, *, include_telephone: bool = False) -> list[Sentence]:
        """Return the sentences of the split `name`. `include_telephone` adds OntoNotes' genre `tc`."""
        if name in _EXTRA_TEST_SETS.get(self.source, ()):
            sentences = _load_catalogue_split(name, "test")
        elif self._is_in_catalogue:
            sentences = _load_catalogue_splits(self.source)[name]
        elif self.is_ontonotes:
            sentences = read_ontonotes(self._path, name, include_telephone=include_telephone)
        else:
            sentences = _load_splits(self._path, _stat_files(self._path), is_sample=self.is_sample)[name]
        if self.limit is None:
            return sentences
        return limit_sentences(sentences, self.limit if name == "train" else self.limit // 2)

    @property
    def _is_in_catalogue(self) -> bool:
        return self.source in load_catalogue() and "train" in load_catalogue()[self.source].files

    @property
    def _path(self) -> Path:
        if self.is_sample:
            return BUNDLED_ROOT / "data" / "sample" / self.source.removeprefix(SAMPLE_PREFIX)
        return expand_user(self.source).absolute()


def _load_catalogue_split(name: str, split: str) -> list[Sentence]:
    return read(fetch_file(load_catalogue()[name].files[split]))


@cache
def _load_catalogue_splits(name: str) -> Splits:
    published = {split: _load_catalogue_split(name, split) for split in load_catalogue()[name].files}
    return complete_catalogue_splits(published)


class _FileState(NamedTuple):
    """A part of a cache key, so that this process reads a file again after an edit."""

    path: Path
    size: int
    modification_time: int
    change_time: int


def _stat_files(path: Path) -> tuple[_FileState, ...]:
    """Return the state of each file below the directory `path`, or of the file and its brat counterpart."""
    files = list_files(path) if path.is_dir() else [path, path.with_suffix(".ann"), path.with_suffix(".txt")]
    stats = ((file, file.stat()) for file in files if file.exists())
    return tuple(_FileState(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats)


@lru_cache(maxsize=8)
def _load_splits(path: Path, states: tuple[_FileState, ...], *, is_sample: bool) -> Splits:
    if is_sample:  # its splits are fixed, as a catalogue corpus's are
        return {name: read(path / f"{name}.tsv") for name in SPLIT_NAMES}
    return read_corpus_splits(path)


@lru_cache(maxsize=8)
def _hash_splits(path: Path, states: tuple[_FileState, ...], *, is_sample: bool) -> str:
    """Hash the sentences rather than the files, so that a change in how they are read or split counts too."""
    splits = _load_splits(path, states, is_sample=is_sample)
    return hash_json(
        {name: [(sentence.tokens, sentence.spans) for sentence in splits[name]] for name in splits}
    )


@lru_cache(maxsize=8)
def _hash_ontonotes(path: Path, states: tuple[_FileState, ...]) -> str:
    """Hash the files with their relative paths, which give split and genre. Parsing them is slow."""
    files = (state.path for state in states if state.path.name.endswith("gold_conll"))
    return hash_json([(file.relative_to(path).as_posix(), hash_file(file)) for file in files])
