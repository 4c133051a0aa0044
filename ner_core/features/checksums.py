"""Checksums of large files, such as encoder weights and word vectors, computed once per file version."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from ner_core.files import hash_file, hash_json, write_text
from ner_core.paths import get_cache_directory

MIN_BYTES_FOR_DISK_CACHE = 2**20
SHA256_HEX_LENGTH = 64


def get_cached_checksum(path: Path) -> str:
    """Return the SHA-256 of the file `path`, reading it only if it has changed since it was last hashed.

    A change is detected by size, inode, mtime and ctime. `cp -p` and `tar` preserve mtime, but not ctime.
    """
    status = path.stat()
    return _get_checksum(
        path.resolve(), status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
    )


@cache
def _get_checksum(path: Path, size: int, *version: int) -> str:
    if size < MIN_BYTES_FOR_DISK_CACHE:
        return hash_file(path)
    entry_name = hash_json([str(path), size, *version])
    with suppress(OSError, UnicodeDecodeError):
        stored = (get_cache_directory("checksums") / entry_name).read_text(encoding="ascii")
        if len(stored) == SHA256_HEX_LENGTH:
            return stored
    sha256 = hash_file(path)
    with suppress(OSError):  # tagging must work with a read-only cache directory
        write_text(get_cache_directory("checksums") / entry_name, sha256)
    return sha256
