"""Readers for word2vec, GloVe and fastText files."""

import lzma
import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import multimode

import numpy as np
import smart_open

from ner_core.errors import InputError
from ner_core.features.vectors import (
    Vectors,
    convert_keyed_vectors,
    describe_non_finite,
    import_gensim,
    save_vectors,
)

FASTTEXT_MAGIC_NUMBER = (793712314).to_bytes(4, "little")
LINES_FOR_DIMENSION = 100  # the first lines of a text file, from which the vectors' dimension is inferred
_FASTTEXT_HEADER = struct.Struct("<8x i 28x i 24x i")  # dim, bucket and nwords
_HEADER_PATTERN = re.compile(r"\s*(\d+)\s+(\d+)\s*", re.ASCII)
_NUMBER_PATTERN = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
# "Route 66" and "Web 2.0" are words. A word that ends like "the 0.25" comes from a line with too many values.
_EXTRA_VALUE_PATTERN = re.compile(rb"\s[-+]?\d*\.\d{2,}(e[-+]?\d+)?$", re.IGNORECASE)
# What the decompressors and gensim raise on a truncated or unrelated file.
_READ_ERRORS = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(ValueError, TypeError, IndexError, AssertionError, NotImplementedError, MemoryError, struct.error),
)


def convert_vectors(source: Path, output_directory: Path) -> None:
    """Convert the file `source` to this project's format, in `output_directory`.

    `source` is a fastText binary, a word2vec binary with `.bin` in its name, or word2vec, fastText or GloVe
    text. It may be compressed, or be the first file in a zip archive.
    """
    with tempfile.TemporaryDirectory(dir=output_directory.parent) as temporary_directory:
        try:
            vectors = _read_vectors(source, Path(temporary_directory))
        except InputError as error:
            raise type(error)(error.cause, source, error.line) from None
        except _READ_ERRORS as error:
            raise InputError(
                f"cannot be read as word2vec, GloVe or fastText vectors: {error}", source
            ) from None
    save_vectors(vectors, output_directory, source)


def _read_vectors(path: Path, temporary_directory: Path) -> Vectors:
    path = path.absolute()  # smart_open would parse a relative path with a colon as a URL
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            path = Path(archive.extract(members[0], temporary_directory))
    with smart_open.open(path, "rb") as file:
        is_fasttext = file.read(len(FASTTEXT_MAGIC_NUMBER)) == FASTTEXT_MAGIC_NUMBER
    if is_fasttext:
        return _read_fasttext_binary(path, temporary_directory)
    if ".bin" in path.suffixes:
        keyed_vectors = import_gensim().models.KeyedVectors.load_word2vec_format(str(path), binary=True)
        return convert_keyed_vectors(keyed_vectors)
    with smart_open.open(path, "rb") as file:
        return _read_text(file)


def _read_fasttext_binary(path: Path, temporary_directory: Path) -> Vectors:
    """gensim reads the matrix from the file descriptor, bypassing decompression, so it gets a plain copy."""
    load_facebook_vectors = import_gensim().models.fasttext.load_facebook_vectors
    if path.suffix.lower() in smart_open.compression.get_supported_extensions():
        plain_path = temporary_directory / "decompressed"
        with smart_open.open(path, "rb") as compressed_file, plain_path.open("wb") as plain_file:
            shutil.copyfileobj(compressed_file, plain_file)
        path = plain_path
    with path.open("rb") as file:
        dimension, bucket_count, word_count = _FASTTEXT_HEADER.unpack(file.read(_FASTTEXT_HEADER.size))
    matrix_bytes = np.dtype(np.float32).itemsize * dimension * (word_count + bucket_count)
    if path.stat().st_size < matrix_bytes:  # gensim loops forever on a file that ends inside the vocabulary
        raise ValueError(f"the file is truncated or quantized; its matrix alone needs {matrix_bytes} bytes")
    return convert_keyed_vectors(load_facebook_vectors(str(path)))


def _read_text(file: Iterable[bytes]) -> Vectors:
    """Read an optional header, then one word and its values per line. A word may contain spaces."""
    all_lines = chain.from_iterable(map(bytes.splitlines, file))  # also splits at a lone carriage return
    lines = ((number, line) for number, line in enumerate(all_lines, 1) if line.strip())
    first_lines = list(islice(lines, LINES_FOR_DIMENSION))
    header = None
    if first_lines:
        line_number, line = first_lines.pop(0)
        first_line = line.decode("utf-8-sig")
        if not (header := _HEADER_PATTERN.fullmatch(first_line)):
            first_lines.insert(0, (line_number, first_line.encode()))
    dimension = min(multimode(_count_trailing_numbers(line) for _, line in first_lines), default=0)
    if not dimension:
        raise InputError("no vectors found; expected one word and its values per line, separated by spaces")
    if header and int(header[2]) != dimension:
        raise InputError(f"the header declares {header[2]} values per word, but the lines have {dimension}")

    rows: dict[str, int] = {}
    table, line_count = bytearray(), 0
    with np.errstate(over="ignore"):
        for line_number, line in chain(first_lines, lines):
            word, vector = _parse_line(line, dimension, line_number)
            line_count += 1
            if word not in rows:
                rows[word] = len(rows)
                table += vector.tobytes()
    if header and line_count < int(header[1]):
        raise InputError(
            f"the file is truncated: the header declares {header[1]} words, but it has {line_count}"
        )
    return Vectors(rows, {"table": np.frombuffer(table, np.float16).reshape(-1, dimension)})


def _count_trailing_numbers(line: bytes) -> int:
    return len(list(takewhile(_NUMBER_PATTERN.fullmatch, reversed(line.split()[1:]))))


def _parse_line(line: bytes, dimension: int, line_number: int) -> tuple[str, np.ndarray]:
    """Return the word and its float16 vector, which is the last `dimension` fields of `line`."""
    word, *values = line.rsplit(maxsplit=dimension)
    if len(values) == dimension - 1 and line[:1].isspace():  # the word is empty or is whitespace
        word, values = b"", [word, *values]
    if len(values) != dimension or _EXTRA_VALUE_PATTERN.search(word):
        cause = f"expected a word and {dimension} values, got {_count_trailing_numbers(line)} values"
        raise InputError(cause, line=line_number)
    try:
        text, vector = word.decode(), np.array(values, np.float32).astype(np.float16)
    except ValueError as error:
        raise InputError(
            f"expected a UTF-8 word and {dimension} numbers: {error}", line=line_number
        ) from None
    if not np.isfinite(vector).all():
        raise InputError(describe_non_finite(repr(text)), line=line_number)
    return text, vector
