"""A disk cache of contextual features: each sentence is encoded once, and memory-mapped afterwards."""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from ner_core.features import encoders
from ner_core.features.encoders import Layers
from ner_core.files import hash_json, write_text
from ner_core.paths import get_cache_directory

FORMAT = 1  # increment when an encoder's output or the cache's file layout changes
TOKENS_PER_CHUNK = 20_000  # tokens encoded between two writes, and so the most that a killed process loses
INDEX_DTYPE = np.dtype([("key", "V16"), ("start", "<i8"), ("end", "<i8")])


def cached(
    name: str,
    layers: Layers,
    sentences: Sequence[Sequence[str]],
    device: str = "cpu",
    *,
    revision: str | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features of `sentences`, encoding those that are not in the cache.

    `name`, `layers`, `device` and `revision` are passed to `encoders.load`. The result is a read-only float16
    table [rows, layers, width], and the table row of each token of `sentences`, in order.
    """
    revision = encoders.get_revision(name, revision)
    cache = FeatureCache(name, revision, layers, encoders.get_precision(name, device))
    keys = [_hash_sentence(sentence) for sentence in sentences]
    requested = {key: sentence for key, sentence in zip(keys, sentences, strict=True) if len(sentence)}
    start_rows = cache.read_start_rows()
    if not (start_rows and requested.keys() <= start_rows.keys()):
        with FileLock(cache.directory / "lock"):
            start_rows = cache.read_start_rows()  # the previous lock holder may have added sentences
            missing = {key: sentence for key, sentence in requested.items() if key not in start_rows}
            if missing or not cache.read_row_shape():
                cache.append(encoders.load(name, layers, device, revision=revision), missing)
            start_rows = cache.read_start_rows()

    lengths = np.array([len(sentence) for sentence in sentences], np.int64)
    first_rows = np.array([start_rows.get(key, 0) for key in keys], np.int64)
    row_offsets = first_rows - (lengths.cumsum() - lengths)  # a token's row minus its index in the input
    return cache.open_table(), np.repeat(row_offsets, lengths) + np.arange(lengths.sum())


class FeatureCache:
    """Two append-only files: `rows` holds the vectors, and `index` maps a sentence's hash to its row range.

    An index entry is written after its rows are on disk. Readers therefore need no lock, and the next writer
    overwrites any partial data that a killed writer left after the last complete entry.
    """

    def __init__(self, name: str, revision: str, layers: Layers, precision: str) -> None:
        model = "directory" if encoders.is_local(name) else name  # copies of a directory share one cache
        self.cache_key = {"model": model, "revision": revision, "layers": layers, "precision": precision}
        prefix = re.sub(r"[^\w.-]+", "-", Path(model).name)[:40]
        self.directory = get_cache_directory("features", f"{prefix}-{hash_json([FORMAT, self.cache_key])}")
        self.metadata_path = self.directory / "about.json"
        self.index_path = self.directory / "index"
        self.rows_path = self.directory / "rows"

    def read_entries(self) -> np.ndarray:
        """Return the complete index entries whose rows exist in the `rows` file."""
        if not (self.read_row_shape() and self.index_path.exists() and self.rows_path.exists()):
            return np.empty(0, INDEX_DTYPE)
        data = self.index_path.read_bytes()
        entries = np.frombuffer(data, INDEX_DTYPE, count=len(data) // INDEX_DTYPE.itemsize)
        return entries[entries["end"] * self._get_bytes_per_row() <= self.rows_path.stat().st_size]

    def read_row_shape(self) -> list[int]:
        """Return [layers, width], or [] if the metadata file is missing or truncated."""
        try:
            return json.loads(self.metadata_path.read_bytes())["shape"]
        except FileNotFoundError, ValueError:
            return []

    def read_start_rows(self) -> dict[bytes, int]:
        """Return the first row of each cached sentence, by the sentence's hash."""
        entries = self.read_entries()
        return dict(zip(entries["key"].tolist(), entries["start"].tolist(), strict=True))

    def open_table(self) -> np.ndarray:
        """Memory-map all indexed rows, read-only."""
        row_count = int(self.read_entries()["end"].max(initial=0))
        shape = (row_count, *self.read_row_shape())
        if not row_count:
            return np.empty(shape, np.float16)
        return np.memmap(self.rows_path, "<f2", "r", shape=shape)

    def append(self, encoder: encoders.Encoder, sentences: dict[bytes, Sequence[str]]) -> None:
        """Encode `sentences`, keyed by hash, with `encoder` and store them. The caller must hold the lock."""
        write_text(self.metadata_path, json.dumps({**self.cache_key, "shape": encoder.shape}))
        self.index_path.touch()
        os.truncate(self.index_path, self.read_entries().nbytes)
        for keys in _split_into_chunks(sentences):
            entries = self.read_entries()
            row_count = int(entries["end"].max(initial=0))
            lengths = np.array([len(sentences[key]) for key in keys])
            ends = row_count + lengths.cumsum()
            new_entries = np.array(list(zip(keys, ends - lengths, ends, strict=True)), INDEX_DTYPE)
            features = encoder.encode([sentences[key] for key in keys])
            _write_at_offset(self.rows_path, row_count * self._get_bytes_per_row(), features)
            _write_at_offset(self.index_path, entries.nbytes, new_entries)

    def _get_bytes_per_row(self) -> int:
        return np.dtype(np.float16).itemsize * math.prod(self.read_row_shape())


def _hash_sentence(sentence: Sequence[str]) -> bytes:
    return hashlib.blake2b(json.dumps(list(sentence)).encode(), digest_size=16).digest()


def _split_into_chunks(sentences: dict[bytes, Sequence[str]]) -> Iterator[list[bytes]]:
    """Yield keys in chunks of about `TOKENS_PER_CHUNK` tokens, sorted by length to minimise padding."""
    chunk, token_count = [], 0
    for key in sorted(sentences, key=lambda key: len(sentences[key])):
        chunk.append(key)
        token_count += len(sentences[key])
        if token_count >= TOKENS_PER_CHUNK:
            yield chunk
            chunk, token_count = [], 0
    if chunk:
        yield chunk


def _write_at_offset(path: Path, offset: int, array: np.ndarray) -> None:
    path.touch()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(array.tobytes())
        file.flush()
        os.fsync(file.fileno())
