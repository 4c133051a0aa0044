"""Invoice vocabulary by language and country. The generator prints it, and label matching searches for it."""

import tomllib
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Any

LANGUAGES = ("en", "nl", "fr", "de")


@cache
def load_table(name: str) -> dict[str, Any]:
    """Return the content of this package's TOML file `name`: a language, `countries` or `locale_hints`."""
    return tomllib.loads(files(__name__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))


@cache
def load_phrases(language: str, section: str) -> dict[str, list[str]]:
    """Return the alternative phrases for each key in a `section` of `language`, most frequent first."""
    return {
        key: [phrase.strip() for phrase in text.replace("\n", "|").split("|") if phrase.strip()]
        for key, text in load_table(language)[section].items()
    }


def strip_accents(text: str) -> str:
    """Return the NFKD form of `text` without its combining characters."""
    if text.isascii():
        return text
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))


def normalize_text(text: str) -> str:
    """Return `text` case-folded and without accents."""
    return strip_accents(text).casefold()
