"""Writing files so that a crash leaves no partial one, and hashing them."""

import hashlib
import json
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ner_core.errors import InputError

MIN_FREE_BYTES = 16 * 2**20  # about twice a small model
_SYSTEM_FILES = {"lost+found", "Thumbs.db", "desktop.ini", "System Volume Information", "$RECYCLE.BIN"}


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a new directory, and rename it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _reserve_temporary_path(path.parent, path.name) as temporary_path:
        yield temporary_path
        _fix_permissions(temporary_path)
        temporary_path.replace(path)


@contextmanager
def write_directory(directory: Path, *, last_file: str) -> Iterator[Path]:
    """Yield a staging directory, whose entries move into the new or empty `directory` on success.

    An existing `directory` is never replaced, since it may be a mount point. `last_file` moves last, so its
    presence shows that the others are complete.
    """
    _check_empty(directory)
    directory = directory.resolve()
    if not directory.exists():
        directory.mkdir(parents=True)
    with _reserve_temporary_path(directory, "staging") as staging:
        staging.mkdir()
        yield staging
        _fix_permissions(staging)
        _check_empty(directory)
        for entry in sorted(staging.iterdir(), key=lambda entry: entry.name == last_file):
            entry.rename(directory / entry.name)


@contextmanager
def _reserve_temporary_path(directory: Path, name: str) -> Iterator[Path]:
    path = directory / f".{uuid.uuid4().hex[:8]}.{name}"
    try:
        yield path
    finally:
        if path.is_dir():
            shutil.rmtree(path)
        elif path.exists():
            path.unlink()


def _fix_permissions(directory: Path) -> None:
    """safetensors creates files that only their owner can read."""
    for file in directory.glob("*"):
        if file.is_file():
            file.chmod(directory.stat().st_mode & 0o666)


def check_output_directory(directory: Path) -> None:
    """Raise `InputError` unless `directory` is new or empty, writable, and on a disk with free space."""
    _check_empty(directory)
    existing = _find_existing_ancestor(directory)
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(
            f"the output directory is not writable ({error.strerror}); pass another", directory
        ) from None
    if (free_bytes := shutil.disk_usage(existing).free) < MIN_FREE_BYTES:
        raise InputError(
            f"the disk is full ({free_bytes // 1000:,} kB free); pass another output directory", directory
        )


def _find_existing_ancestor(directory: Path) -> Path:
    directory = directory.resolve()
    return next(path for path in (directory, *directory.parents) if path.exists())


def _check_empty(directory: Path) -> None:
    """Hidden files and those of a file system or a file manager do not count."""
    if not (existing := _find_existing_ancestor(directory)).is_dir():
        raise InputError(f"the output directory cannot be created, because {existing} is a file", directory)
    if any(entry.name not in _SYSTEM_FILES for entry in directory.glob("[!.]*")):
        content = "a model" if (directory / "model.json").exists() else "other files"
        raise InputError(
            f"the output directory already contains {content}; pass a new or empty directory", directory
        )


def write_text(path: Path, text: str) -> None:
    """Replace the file `path` with `text` in UTF-8, atomically."""
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def escape_csv_formula(text: str) -> str:
    """Return `text` for a CSV cell, with a leading quote if a spreadsheet would evaluate it."""
    is_negative_number = re.fullmatch(r"-\d+(\.\d+)?(e-?\d+)?", text)
    if text.lstrip().startswith(("=", "+", "-", "@")) and not is_negative_number:
        text = f"'{text}"
    return text.encode(errors="backslashreplace").decode()  # a file's name may not be UTF-8


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: object) -> str:
    """Return a short hash of the JSON value `value`. Models and records store it, so it must not change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
