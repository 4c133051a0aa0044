"""Word vectors in this project's memory-mapped format: a directory with one JSON and one safetensors file."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ner_core.errors import InputError, MissingResource
from ner_core.files import atomic_write

INDEX_FILE = "vectors.json"
TENSORS_FILE = "vectors.safetensors"
FNV_OFFSET_BASIS, FNV_PRIME = 2166136261, 16777619
INSTALL_GENSIM = (
    "`conda install -c conda-forge gensim` or, in a checkout of ner-core, "
    f"`make gensim INTO={sys.executable}`"
)
_DIGIT_PATTERN = re.compile(r"\d")
_STORED_DTYPES = {"I8": np.int8, "F16": np.float16, "F32": np.float32}


def import_gensim() -> ModuleType:
    """Import gensim, which is optional because pip cannot build it for this Python version."""
    try:
        import gensim
    except ImportError:
        raise MissingResource(f"these vectors require gensim. Run {INSTALL_GENSIM}.") from None
    return gensim


def zero_digits(word: str) -> str:
    """Replace each digit in `word` with 0."""
    return _DIGIT_PATTERN.sub("0", word)


def hash_ngrams(word: str, min_length: int, max_length: int, bucket_count: int) -> list[int]:
    """Return fastText's bucket, below `bucket_count`, for each character n-gram of `<word>`.

    The n-grams have `min_length` to `max_length` characters. The hash is 32-bit FNV-1a over UTF-8, with each
    byte sign-extended as in fastText. The boundary markers are not n-grams by themselves.
    """
    characters = [memoryview(character.encode(errors="surrogatepass")).cast("b") for character in f"<{word}>"]
    buckets = []
    for start in range(len(characters)):
        is_boundary = start in (0, len(characters) - 1)
        hash_value = FNV_OFFSET_BASIS
        for length, signed_bytes in enumerate(characters[start : start + max_length], 1):
            for byte in signed_bytes:
                hash_value = ((hash_value ^ byte) * FNV_PRIME) & 0xFFFFFFFF
            if length >= min_length and not (length == 1 and is_boundary):
                buckets.append(hash_value % bucket_count)
    return buckets


@dataclass(frozen=True, eq=False)
class Vectors:
    """An embedding table and each word's row in it. Several words may have the same row."""

    rows: dict[str, int]
    tensors: dict[str, np.ndarray]  # "table"; "scale" if the table is 8-bit; "ngrams" for fastText
    ngram_lengths: Sequence[int] | None = None  # minimum and maximum

    @classmethod
    def open(cls, directory: Path) -> Vectors:
        """Memory-map the vectors in `directory`. A missing or corrupt file raises `InputError`."""
        try:
            index = json.loads((directory / INDEX_FILE).read_bytes())
            rows = dict(zip(index["words"], index.get("rows") or range(len(index["words"])), strict=True))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"missing or corrupt vectors file ({error})", directory / INDEX_FILE) from None
        try:
            tensors = _map_tensors(directory / TENSORS_FILE)
        except (OSError, KeyError, SafetensorError) as error:
            raise InputError(f"missing or corrupt vectors file ({error})", directory / TENSORS_FILE) from None
        if "table" not in tensors or max(rows.values(), default=-1) >= len(tensors["table"]):
            raise InputError(f"{TENSORS_FILE} does not have a row for each word in {INDEX_FILE}", directory)
        return cls(rows, tensors, index.get("ngram_lengths"))

    def write(self, directory: Path) -> None:
        """Write the two files into the existing `directory`."""
        index: dict[str, Any] = {"words": list(self.rows), "ngram_lengths": self.ngram_lengths}
        if (rows := list(self.rows.values())) != list(range(len(rows))):
            index["rows"] = rows
        tensors = {name: np.ascontiguousarray(tensor) for name, tensor in self.tensors.items()}
        save_file(tensors, directory / TENSORS_FILE)
        (directory / INDEX_FILE).write_text(json.dumps(index, separators=(",", ":")), encoding="utf-8")

    @property
    def embedding_dim(self) -> int:
        return self.tensors["table"].shape[1]

    def check_finite(self, source: Path | None = None) -> None:
        """Raise `InputError` if any value is NaN or infinite. The error names the file `source`."""
        for name, tensor in self.tensors.items():
            if tensor.size and not _is_finite(tensor):
                row = int(np.argmin(np.isfinite(tensor).reshape(len(tensor), -1).all(1)))
                words = [word for word, word_row in self.rows.items() if word_row == row]
                subject = repr(words[0]) if words and name != "ngrams" else f"row {row} of `{name}`"
                raise InputError(describe_non_finite(subject), source)

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Return float32 [words, embedding_dim].

        Each of `words` is looked up as written, then in lower case, then with its digits as 0. An unknown
        word gets the mean of its n-gram vectors if there are any, and otherwise zeros.
        """
        rows = np.array([self._find_row(word) for word in words], np.int64)
        embeddings = self.tensors["table"][rows].astype(np.float32)
        if "scale" in self.tensors:
            embeddings *= self.tensors["scale"][rows, None]
        embeddings[rows < 0] = 0
        if self.ngram_lengths:
            ngrams, (min_length, max_length) = self.tensors["ngrams"], self.ngram_lengths
            for index in np.flatnonzero(rows < 0).tolist():
                if buckets := hash_ngrams(words[index], min_length, max_length, len(ngrams)):
                    embeddings[index] = ngrams[buckets].mean(0, dtype=np.float32)
        return embeddings

    def _find_row(self, word: str) -> int:
        row = self.rows.get(word)
        if row is None:
            row = self.rows.get(lower_case := word.lower())
            if row is None:
                row = self.rows.get(zero_digits(lower_case), -1)
        return row


def _map_tensors(path: Path) -> dict[str, np.ndarray]:
    """Memory-map the safetensors file `path`, which the library's numpy loader would copy into memory."""
    with safe_open(path, "numpy") as file:  # validates that the tensors fill the end of the file, in order
        headers = {name: file.get_slice(name) for name in file.offset_keys()}
        layouts = {
            name: (item.get_shape(), _STORED_DTYPES[item.get_dtype()]) for name, item in headers.items()
        }
    contents, tensors = np.memmap(path, mode="r"), {}
    offset = 8 + int.from_bytes(contents[:8], "little")
    for name, (shape, dtype) in layouts.items():
        tensors[name] = np.ndarray(shape, dtype, contents, offset)
        offset += tensors[name].nbytes
    return tensors


def _is_finite(tensor: np.ndarray) -> bool:
    if tensor.dtype == np.float16:  # numpy's float16 reductions are slow, so compare with the bits of ±inf
        return bool(tensor.view(np.int16).max() < 0x7C00 and tensor.view(np.uint16).max() < 0xFC00)
    return np.isfinite(tensor.min()) and np.isfinite(tensor.max())  # NaN propagates


def convert_to_float16(values: np.ndarray) -> np.ndarray:
    """Return `values` as float16. One outside its range becomes infinite, which `save_vectors` reports."""
    with np.errstate(over="ignore"):
        return values.astype(np.float16)


def describe_non_finite(subject: str) -> str:
    """Return the error message for a vector that float16 cannot store. `subject` identifies the vector."""
    return f"the vector of {subject} has a value that is NaN, infinite or outside the float16 range (±65504)"


def convert_keyed_vectors(keyed_vectors: Any, *, quantize: bool = False) -> Vectors:
    """Convert gensim's `keyed_vectors` to float16 or, with `quantize`, to int8 with one scale per row."""
    table, ngram_lengths = keyed_vectors.vectors, None
    if quantize:
        scale = np.abs(table).max(1) / 127
        divisor = np.where(scale > 0, scale, 1)  # an all-zero row has scale 0
        with np.errstate(invalid="ignore"):  # `save_vectors` reports a scale that is not finite
            tensors = {"table": (table / divisor[:, None]).round().astype(np.int8), "scale": scale}
    else:
        tensors = {"table": convert_to_float16(table)}
    if getattr(keyed_vectors, "bucket", 0):
        tensors["ngrams"] = convert_to_float16(keyed_vectors.vectors_ngrams)
        ngram_lengths = [keyed_vectors.min_n, keyed_vectors.max_n]
    return Vectors(keyed_vectors.key_to_index, tensors, ngram_lengths)


def save_vectors(vectors: Vectors, output_directory: Path, source: Path | None = None) -> None:
    """Check `vectors` and create `output_directory` atomically. An error names the file `source`."""
    vectors.check_finite(source)
    with atomic_write(output_directory) as temporary_path:
        temporary_path.mkdir()
        vectors.write(temporary_path)
