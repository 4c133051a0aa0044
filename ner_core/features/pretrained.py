"""Word vectors by name or by path. Each source is converted once, and the result is cached."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from filelock import FileLock

from ner_core.data import catalogue
from ner_core.errors import InputError, MissingResource
from ner_core.features.checksums import get_cached_checksum
from ner_core.features.vectors import INDEX_FILE, TENSORS_FILE, Vectors, convert_to_float16, save_vectors
from ner_core.files import hash_json
from ner_core.paths import BUNDLED_ROOT, expand_user, get_cache_directory

BUNDLED_VECTORS = "biomed"
SPACY_VECTORS = "spacy-lg"
PUBMED_VECTORS = "pubmed"
DOWNLOADED_VECTORS = ("fasttext-cc", "glove-840b")
VECTOR_NAMES = (BUNDLED_VECTORS, SPACY_VECTORS, PUBMED_VECTORS, *DOWNLOADED_VECTORS)
PUBMED_PATH = "vectors/pubmed.bin"  # under NER_DATA
SPACY_CONDA_PACKAGE = "spacy-model-en_core_web_lg=3.8.0"
CONVERTER_VERSION = 2  # increment when the result of converting a user's file changes


def open_vectors(name: str) -> Vectors:
    """Open the vectors `name`: one of `VECTOR_NAMES`, a vectors file, or a directory from `ner vectors`."""
    return _open_directory(get_vectors_directory(name))


def get_vectors_directory(name: str) -> Path:
    """Return the directory that has the vectors `name` in this project's format, creating it if necessary."""
    if name == BUNDLED_VECTORS:
        return BUNDLED_ROOT / "data" / "vectors" / name
    if name in DOWNLOADED_VECTORS:
        file = catalogue.load_catalogue()[name].files["vectors"]
        return get_or_create_cached(name, lambda directory: _convert(catalogue.fetch_file(file), directory))
    if name == SPACY_VECTORS:
        if not (get_cache_directory("vectors") / name).exists():
            raise MissingResource(
                f"the {name} vectors are not installed. Run `make vectors`, or `ner fetch {name}`."
            )
        return fetch_spacy_vectors()
    source = _find_source(name)
    if source is None:
        raise MissingResource(
            "the PubMed word2vec vectors cannot be downloaded. "
            f"Save your copy as {PUBMED_PATH} in the directory that NER_DATA names."
        )
    if (source / INDEX_FILE).exists():
        return source
    if not source.is_file():
        raise InputError(
            f"no such vectors. Pass a word2vec, GloVe or fastText file, or one of {', '.join(VECTOR_NAMES)}",
            name,
        )
    return get_or_create_cached(
        f"{compute_fingerprint(name)}-v{CONVERTER_VERSION}", partial(_convert, source)
    )


def compute_fingerprint(name: str) -> str:
    """Return the identifier of the vectors `name` in a run's description.

    It is a hash of the contents. It is `name` for vectors that the catalogue pins, and for absent ones.
    """
    if name == BUNDLED_VECTORS:
        return hash_json(get_cached_checksum(get_vectors_directory(name) / TENSORS_FILE))
    source = None if name in (SPACY_VECTORS, *DOWNLOADED_VECTORS) else _find_source(name)
    if source is None or not source.exists():
        return name
    if source.is_dir():
        paths = (source / INDEX_FILE, source / TENSORS_FILE)
        return hash_json([get_cached_checksum(path) for path in paths if path.exists()])
    return hash_json(get_cached_checksum(source))


def get_or_create_cached(name: str, create: Callable[[Path], None]) -> Path:
    """Return the cache directory `name`. If it is missing or corrupt, `create` is called to write it."""
    directory = get_cache_directory("vectors") / name
    if not _is_valid(directory):  # a cache hit takes no lock, so the cache may be read-only
        with FileLock(f"{directory}.lock"):
            if not _is_valid(directory):
                shutil.rmtree(directory, ignore_errors=True)
                create(directory)
    return directory


def fetch_spacy_vectors() -> Path:
    """Return the cache directory of en_core_web_lg's vectors, downloading them if necessary."""
    return get_or_create_cached(SPACY_VECTORS, _extract_spacy_vectors)


def _is_valid(directory: Path) -> bool:
    try:
        _open_directory(directory)
    except InputError:
        return False
    return True


def _find_source(name: str) -> Path | None:
    return catalogue.find_local_file(PUBMED_PATH) if name == PUBMED_VECTORS else expand_user(name)


def _convert(source: Path, output_directory: Path) -> None:
    from ner_core.features.vector_files import convert_vectors  # tagging does not need smart_open

    convert_vectors(source, output_directory)


def _open_directory(directory: Path) -> Vectors:
    statuses = [path.stat() for path in (directory / INDEX_FILE, directory / TENSORS_FILE) if path.exists()]
    version = tuple((status.st_size, status.st_ino, status.st_ctime_ns) for status in statuses)
    return _open_version(directory.absolute(), version)


@lru_cache(maxsize=8)
def _open_version(directory: Path, version: object) -> Vectors:
    """`version` is only a cache key: a directory that was rewritten is opened again."""
    vectors = Vectors.open(directory)
    if not directory.is_relative_to(BUNDLED_ROOT / "data" / "vectors"):
        vectors.check_finite(directory)
    return vectors


def _extract_spacy_vectors(output_directory: Path) -> None:
    try:
        from spacy.vocab import Vocab
    except ImportError:
        raise MissingResource('reading these vectors requires spaCy: pip install "spacy==3.8.*"') from None
    with tempfile.TemporaryDirectory(dir=output_directory.parent) as temporary_directory:
        package_directory = Path(temporary_directory, "package")
        _download_spacy_package(package_directory)
        vocabulary = Vocab().from_disk(next(package_directory.rglob("key2row")).parent)
    rows = {vocabulary.strings[key]: row for key, row in vocabulary.vectors.key2row.items()}
    table = convert_to_float16(vocabulary.vectors.data)  # type: ignore[arg-type]
    save_vectors(Vectors(rows, {"table": table}), output_directory)


def _download_spacy_package(output_directory: Path) -> None:
    """Unpack spaCy's wheel or, if micromamba is installed and downloads are allowed, conda-forge's build."""
    wheel = catalogue.load_catalogue()[SPACY_VECTORS].files["wheel"]
    if catalogue.is_offline() or catalogue.find_local_file(wheel.path) or not shutil.which("micromamba"):
        shutil.unpack_archive(catalogue.fetch_file(wheel), output_directory, "zip")
        return
    command = ["micromamba", "create", "--quiet", "--yes", "--no-deps", "--prefix", str(output_directory)]
    command += ["--channel", "conda-forge", "--override-channels", SPACY_CONDA_PACKAGE]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise MissingResource(f"micromamba failed to install {SPACY_CONDA_PACKAGE}: {process.stderr[-300:]}")
