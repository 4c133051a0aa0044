"""The gazetteer of Ronran et al. (section 3.1): for each word, the entity types whose names contain it."""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ner_core.data.catalogue import fetch_file, load_catalogue
from ner_core.data.types import Sentence
from ner_core.errors import InputError, MissingResource
from ner_core.files import hash_file, hash_json
from ner_core.paths import BUNDLED_ROOT, expand_user

# The paper's eleven types, each with the corpus labels that it maps to if its own is absent, by priority.
TYPES = {
    "PERSON": ("PER",),
    "NORP": ("MISC", "GROUP"),
    "FACILITY": ("FAC", "LOC", "LOCATION"),
    "ORGANIZATION": ("ORG", "ORGANISATION", "CORPORATION"),
    "GPE": ("LOC", "LOCATION"),
    "LOCATION": ("LOC",),
    "PRODUCT": ("MISC",),
    "EVENT": ("MISC",),
    "WORK_OF_ART": ("CREATIVE-WORK", "MISC"),
    "LAW": ("MISC",),
    "LANGUAGE": ("MISC",),
}

# The paper listed full names. These lists contain only surnames, which occur alone or after a given name,
# so they are added to both B and I. Otherwise I-PERSON would be almost empty, which penalises the BI variant.
SURNAME_LISTS = ("PERSON/last-names", "PERSON/family-names")

# As in CoNLL and OntoNotes, "U.S.", "AT&T" and "O'Brien" are single tokens, and so is a possessive 's.
_TOKEN_PATTERN = re.compile(r"['’][sS]\b|\w+(?:(?:[-.&/]|['’](?![sS]\b))\w+)*\.?|\S")


class NameList(NamedTuple):
    entity_type: str
    names: list[str]
    has_surnames: bool = False


class Dictionary:
    """A binary matrix of words by types, or by types with a B or I tag. Lookup is case-sensitive, by word."""

    def __init__(self, words: Mapping[str, Collection[str]], *, bi_tags: bool) -> None:
        """`words` maps each column to its words. `bi_tags` is whether columns have a B- or I- prefix."""
        self.bi_tags, self.columns, self._words = bi_tags, list(words), words
        # Step 2: add upper-case and title-case variants. Per word is equivalent to per name, and faster.
        self._case_variants = {
            column: {*column_words, *map(str.upper, column_words), *map(str.title, column_words)}
            for column, column_words in words.items()
        }

    @classmethod
    def build(cls, lists: str, *, bi_tags: bool, fold: Mapping[str, str] | None = None) -> Self:
        """Build a dictionary from `lists`, which is `names`, `sample` or a directory.

        With `bi_tags`, the first and the later words of a name get separate columns. `fold` maps list types
        to labels; types that it omits are dropped.
        """
        words: dict[str, set[str]] = {}
        name_lists = _read_name_lists(lists)  # step 1
        for entity_type, names, has_surnames in name_lists:
            if label := entity_type if fold is None else fold.get(entity_type):
                begin_words = words.setdefault(_get_column_name("B", label, bi_tags), set())
                inside_words = words.setdefault(_get_column_name("I", label, bi_tags), set())
                for name in names:
                    first, *rest = [name] if name.isalnum() else _TOKEN_PATTERN.findall(name)  # step 3
                    begin_words.add(first)  # step 4
                    inside_words.update([first, *rest] if has_surnames else rest)
        if not words:
            entity_types = ", ".join(sorted({name_list.entity_type for name_list in name_lists}))
            raise InputError(f"none of the list types ({entity_types}) maps to a label of the corpus", lists)
        return cls(dict(sorted(words.items())), bi_tags=bi_tags)

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Return uint8 [words, columns]: 1 where a column contains the element of `words`."""
        matrix = np.empty((len(words), len(self.columns)), np.uint8)
        for index, column_words in enumerate(self._case_variants.values()):
            matrix[:, index] = np.fromiter(map(column_words.__contains__, words), bool, len(words))
        return matrix

    def coverage(self, sentences: Iterable[Sentence]) -> dict[str, dict[str, float]]:
        """Return, by label in `sentences`, the percentage of first (B) and later (I) tokens listed for it."""
        tokens: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: {"B": Counter(), "I": Counter()})
        for sentence in sentences:
            for start, end, label in sentence.spans:
                tokens[label]["B"][sentence.tokens[start]] += 1
                tokens[label]["I"].update(sentence.tokens[start + 1 : end])
        label_mapping = fold_onto(tokens)

        def compute_percentage(label: str, tag: str) -> float:
            entity_types = [source for source, target in label_mapping.items() if target == label]
            columns = {_get_column_name(tag, entity_type, self.bi_tags) for entity_type in entity_types}
            word_sets = [self._case_variants[column] for column in self.columns if column in columns]
            counts = tokens[label][tag]
            covered = (count for word, count in counts.items() if any(word in words for words in word_sets))
            return 100 * sum(covered) / max(counts.total(), 1)

        return {label: {tag: compute_percentage(label, tag) for tag in "BI"} for label in sorted(tokens)}

    def to_json(self) -> str:
        """Serialise the dictionary for `from_json`."""
        # A list of pairs, because JSON tools need not preserve the order of an object's keys.
        words = [(column, sorted(column_words)) for column, column_words in self._words.items()]
        return json.dumps({"bi_tags": self.bi_tags, "words": words}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Deserialise `text`, the output of `to_json`."""
        try:
            fields = json.loads(text)
            return cls(dict(fields["words"]), bi_tags=fields["bi_tags"])
        except ValueError, KeyError, TypeError:
            raise InputError("the saved dictionary is corrupt; save the model again") from None


def fold_onto(labels: Iterable[str]) -> dict[str, str]:
    """Map list types to the corpus's `labels`: to the label of the same name, or else as `TYPES` says."""
    label_mapping = {label: label for label in sorted(labels)}
    labels_by_upper_case = {label.upper(): label for label in label_mapping}
    for entity_type, alternatives in TYPES.items():
        for candidate in (entity_type, *alternatives):
            if candidate in labels_by_upper_case:
                label_mapping.setdefault(entity_type, labels_by_upper_case[candidate])
    return label_mapping


def compute_fingerprint(lists: str) -> str:
    """Return a hash of the contents of `lists`. For `names`, it uses the catalogue and reads no list."""
    if lists == "names":
        return hash_json({key: file.sha256 for key, file in load_catalogue()["names"].files.items()})
    return hash_json(sorted((entity_type, hash_file(path)) for entity_type, path in _find_list_files(lists)))


def _get_column_name(tag: str, label: str, bi_tags: bool) -> str:
    return f"{tag}-{label}" if bi_tags else label


def _read_name_lists(lists: str) -> list[NameList]:
    if lists == "names":
        return [
            NameList(key.partition("/")[0], _read_catalogue_list(fetch_file(file)), key in SURNAME_LISTS)
            for key, file in load_catalogue()["names"].files.items()
        ]
    name_lists = [NameList(entity_type, _read_lines(path)) for entity_type, path in _find_list_files(lists)]
    if not any(name_list.names for name_list in name_lists):
        raise InputError("no names found; expected one name per line in TYPE.txt or in TYPE/*", lists)
    return name_lists


def _find_list_files(lists: str) -> list[tuple[str, Path]]:
    """Return the entity type and path of each list, skipping hidden files and directories."""
    directory = BUNDLED_ROOT / "data" / "sample" / "names" if lists == "sample" else expand_user(lists)
    if not directory.is_dir():
        raise MissingResource("no such directory; `lists` must be 'names', 'sample' or a directory", lists)
    files = [(path.stem, path) for path in directory.glob("[!.]*.txt")]
    files += [(path.parent.name, path) for path in directory.glob("[!.]*/[!.]*")]
    return [(entity_type, path) for entity_type, path in files if path.is_file()]


def _read_lines(path: Path) -> list[str]:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", path) from None
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("invalid UTF-8; save the list as UTF-8 text", path, line_number) from None
    if "\0" in text:
        line_number = text.count("\n", 0, text.index("\0")) + 1
        raise InputError("contains a null byte; save the list as UTF-8 text", path, line_number)
    return list(filter(None, map(str.strip, text.splitlines())))


def _read_catalogue_list(path: Path) -> list[str]:
    """Read the names in `path`. The laws are a CSV file and the languages a JSON file."""
    if path.name == "us_federal_acts.csv":
        acts, fields = csv.DictReader(_read_lines(path)), ("Act Alias Name", "Act Identity Name")
        return [f"{act[field]} Act" for act in acts for field in fields if act[field]]
    if path.name == "iso639-3.json":
        languages = json.loads(path.read_bytes())["639-3"]
        return [language["name"].partition(" (")[0] for language in languages if "alpha_2" in language]
    if path.suffix == ".lst":  # GATE's lists have features after a colon
        return [line.partition(":")[0] for line in _read_lines(path)]
    return _read_lines(path)
