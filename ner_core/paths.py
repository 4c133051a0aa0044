"""Paths: of the bundled files, of the cache, and as users give them."""

import os
from os import PathLike
from pathlib import Path

import platformdirs

type StrPath = str | PathLike[str]

_PACKAGE = Path(__file__).parent
# A wheel has `data/` and `notebooks/` inside the package; a checkout has them beside it.
BUNDLED_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def expand_user(path: StrPath) -> Path:
    """Expand a leading `~` or `~user` in `path`.

    A name that starts with `~` and names no user, such as Word's `~$invoice.pdf`, is returned unchanged.
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111 - `Path.expanduser` raises for such a name


def get_cache_path(*parts: str) -> Path:
    """Return the path `parts` in the user's cache, which `NER_CACHE` relocates. Nothing is created."""
    root = os.environ.get("NER_CACHE") or platformdirs.user_cache_dir("ner-core")
    return expand_user(root).absolute().joinpath(*parts)


def get_cache_directory(*parts: str) -> Path:
    """Create the directory `get_cache_path(*parts)` if necessary, and return it."""
    directory = get_cache_path(*parts)
    directory.mkdir(parents=True, exist_ok=True)
    return directory
