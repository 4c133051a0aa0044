"""The pinned files of `data/catalogue.toml`: read from `NER_DATA` or the cache, or else downloaded."""

import os
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from ner_core.errors import InputError, MissingResource
from ner_core.files import hash_file
from ner_core.paths import BUNDLED_ROOT, expand_user, get_cache_directory

DOWNLOAD_TIMEOUT = 15  # seconds without a response


@dataclass(frozen=True, kw_only=True)
class CatalogueFile:
    path: str  # relative to `NER_DATA` and to the download cache
    url: str
    sha256: str
    bytes: int


@dataclass(frozen=True, kw_only=True)
class CatalogueEntry:
    title: str
    credit: str
    licence: str
    files: dict[str, CatalogueFile]  # by role, such as the name of a split


@cache
def load_catalogue() -> dict[str, CatalogueEntry]:
    """Return the catalogue's entries by name."""
    tables = tomllib.loads((BUNDLED_ROOT / "data" / "catalogue.toml").read_text(encoding="utf-8"))
    entries = {}
    for name, table in tables.items():
        files = {role: CatalogueFile(**fields) for role, fields in table["files"].items()}
        entries[name] = CatalogueEntry(**table | {"files": files})
    return entries


def find_local_file(relative_path: str) -> Path | None:
    """Return `relative_path` under the directory `NER_DATA`, or None if it does not exist there."""
    if not (data_directory := os.environ.get("NER_DATA")):
        return None
    path = expand_user(data_directory) / relative_path
    return path if path.exists() else None


def is_offline() -> bool:
    """Return whether `NER_OFFLINE` forbids downloads."""
    return os.environ.get("NER_OFFLINE", "0") not in ("", "0")


def fetch_file(file: CatalogueFile) -> Path:
    """Return the path of a local copy of `file` with a verified checksum. Download it if there is none."""
    if local_path := find_local_file(file.path):
        if hash_file(local_path) != file.sha256:
            raise InputError(
                f"this is not the pinned file (wrong SHA-256); remove it, or replace it with {file.url}",
                local_path,
            )
        return local_path
    cached_path = get_cache_directory("downloads") / file.path
    cached_path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{cached_path}.lock"):
        if not cached_path.exists() or hash_file(cached_path) != file.sha256:
            _download_file(file, cached_path)
    return cached_path


def _download_file(file: CatalogueFile, output_path: Path) -> None:
    manual_step = f"save {file.url} as {file.path} in the directory NER_DATA"
    if is_offline():
        raise MissingResource(f"{file.path} is missing and NER_OFFLINE is set; unset it, or {manual_step}")
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=DOWNLOAD_TIMEOUT)
    try:
        pooch.retrieve(file.url, file.sha256, output_path.name, output_path.parent, downloader=downloader)
    except OSError as error:
        raise MissingResource(
            f"the download of {file.path} failed ({type(error).__name__}); try again, or {manual_step}"
        ) from None
    except ValueError:
        raise MissingResource(f"the checksum of {file.url} differs from the pinned {file.sha256}") from None
