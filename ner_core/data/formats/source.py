"""A file's bytes and text, within the size limit, and errors that name the file."""

import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import IO

from ner_core.errors import InputError

MAX_BYTES = 100_000_000

logger = logging.getLogger("ner_core")

# The magic number of each compression, and the standard module that reads it.
_COMPRESSIONS = {
    re.compile(rb"\x1f\x8b"): "gzip",
    re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P)"): "bz2",
    re.compile(rb"\xfd7zXZ\0"): "lzma",
    re.compile(rb"\x28\xb5\x2f\xfd"): "compression.zstd",
}
_COMPRESSION_SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
_UNSUPPORTED_FILES = {
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file of the old binary kind; save it as CSV or text",
    rb"%PDF-\d": "a PDF document, not text",
    rb"\x89PNG|\xff\xd8\xff": "an image, not text",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never loaded; save the data as JSON Lines",
    rb"SQLite format 3\0": "an SQLite database; export the annotations from the tool that wrote it",
    rb"ARROW1\0|\xff\xff\xff\xff": "an Arrow table; save it as Parquet, or pass the loaded dataset in Python",
    rb"(?s:.{257})ustar[\0 ]": "a tar archive; extract it, and pass the directory",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive; extract it, and pass the directory",
    rb"version https://git-lfs": "a Git LFS pointer; run `git lfs pull` to get the data",
}
# A member that marks a ZIP archive as a document.
_ZIP_DOCUMENTS = {
    "xl/workbook.xml": "an Excel workbook; save the sheet as CSV",
    "word/document.xml": "a Word document; save it as plain text",
    "content.xml": "an OpenDocument file; save it as CSV or plain text",
}


class NoLabelsError(InputError):
    """A file or record is not labelled data at all, as opposed to invalid labelled data."""


def warn_skipped(source: Path | str, count: int, description: str) -> None:
    """Report that `count` items of `source` were not read, if there are any."""
    if count:
        logger.warning("%s: left out %s: %d", source, description, count)


def format_value(value: object) -> str:
    """Return `value` in quotes, truncated for a message."""
    text = str(value)
    return f'"{text[:57]}..."' if len(text) > 60 else f'"{text}"'


@contextmanager
def add_error_location(path: Path, line: int | None = None) -> Iterator[None]:
    """Add `path` and `line` to an `InputError` that lacks them, and convert an `OSError` to one."""
    try:
        yield
    except InputError as error:
        if error.file:
            raise
        raise type(error)(error.cause, path, error.line or line) from None
    except FileNotFoundError:
        raise InputError("there is no such file or directory", path) from None
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}", path) from None


def check_size(byte_count: int) -> None:
    """Raise `InputError` if `byte_count` exceeds `MAX_BYTES`."""
    if byte_count > MAX_BYTES:
        limit = f"{MAX_BYTES // 10**6} MB"
        raise InputError(f"the file is over {limit} uncompressed; split it, and pass the directory")


def read_bytes(path: Path) -> bytes:
    """Return the contents of `path`, decompressed if they are gzip, bzip2, xz, Zstandard or ZIP."""
    if "\0" in str(path):
        raise FileNotFoundError
    with path.open("rb") as file:
        check_size(path.stat().st_size)
        data = file.read(MAX_BYTES + 1)  # a pipe has no size
    check_size(len(data))
    if data.startswith(b"PK\x03\x04"):
        data = _read_zip_member(data)
    elif name := next((name for magic, name in _COMPRESSIONS.items() if magic.match(data)), None):
        data = _decompress(data, name)
    check_size(len(data))
    return data


def decode_text(data: bytes, encoding: str) -> str:
    """Decode `data` from `encoding`. Line ends and a byte-order mark are preserved."""
    for magic, description in _UNSUPPORTED_FILES.items():
        if re.match(magic, data):
            raise InputError(f"the file is {description}")
    advice = "save it as UTF-8 text, or name its encoding (such as cp1252 or utf-16)"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        cause = f"byte 0x{error.object[error.start]:02X} is not valid {encoding.upper()}; {advice}"
        raise InputError(cause, line=data.count(b"\n", 0, error.start) + 1) from None
    except LookupError, ValueError:
        raise InputError(f"it cannot be read with the encoding {format_value(encoding)}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"the file has null bytes, so it is binary or UTF-16; {advice}", line=line)
    return text


def read_text(path: Path, encoding: str) -> str:
    """Return the text of the file `path` in `encoding`, with its line ends unchanged."""
    with add_error_location(path):
        return decode_text(read_bytes(path), encoding)


def open_for_writing(path: Path) -> IO[bytes]:
    """Open `path` for writing bytes, compressed if its suffix names a compression."""
    module_name = _COMPRESSION_SUFFIXES.get(path.suffix)
    return import_module(module_name).open(path, "wb") if module_name else path.open("wb")


def normalize_line_ends(text: str) -> str:
    """Return `text` with LF line ends, and without the byte-order marks of concatenated files."""
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _decompress(data: bytes, module_name: str) -> bytes:
    module = import_module(module_name)
    codec_error = getattr(module, "LZMAError", None) or getattr(module, "ZstdError", zlib.error)
    try:
        with module.open(BytesIO(data)) as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, EOFError, codec_error) as error:
        raise InputError(f"the compressed file is truncated or corrupt ({error})") from None


def _read_zip_member(data: bytes) -> bytes:
    import zipfile

    try:
        archive = zipfile.ZipFile(BytesIO(data))
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        for name in _ZIP_DOCUMENTS.keys() & names:
            raise InputError(f"the file is {_ZIP_DOCUMENTS[name]}")
        if len(names) != 1:
            cause = f"the file is a ZIP archive of {len(names)} files"
            raise InputError(f"{cause}; extract it, and pass one file or the directory")
        # `zipfile` bounds the output of only these two methods.
        if archive.getinfo(names[0]).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("the ZIP archive uses a compression other than deflate; extract it")
        with archive.open(names[0]) as file:
            return file.read(MAX_BYTES + 1)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"the ZIP archive is corrupt or encrypted ({error})") from None
