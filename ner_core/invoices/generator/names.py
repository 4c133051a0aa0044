"""Random brand names, filler text, and parties with their addresses."""

import re
from functools import cache
from random import Random
from typing import Any, NamedTuple

from faker import Faker

from ner_core.invoices import locales
from ner_core.invoices.generator.identifiers import fill_wildcards

_SYLLABLES = "ar bel cor da en fi go hel ix jo ka lu mo nex o pra qui ro sta ti um ver wy zen ly io"
_WORD_LIST_LOCALES = {"en": "en_US", "nl": "nl_BE", "fr": "fr_FR", "de": "de_DE"}


class Party(NamedTuple):
    name: str
    address: str  # with line breaks
    domain: str


@cache
def get_faker(locale: str) -> Faker:
    """Return the shared Faker of `locale`. Seed it before use."""
    return Faker(locale, use_weighting=False)


def generate_brand_name(random: Random) -> str:
    """Return a word of two or three syllables from `random`."""
    return "".join(random.choices(_SYLLABLES.split(), k=random.randint(2, 3))).capitalize()


def generate_filler_text(language: str, random: Random, max_word_count: int) -> str:
    """Return up to `max_word_count` words of `language` from `random`.

    They stand for the words on real invoices that are in no phrase list.
    """
    word_list = get_faker(_WORD_LIST_LOCALES[language]).get_words_list()
    words = random.choices(word_list, k=random.randint(1, max_word_count))
    return _remove_unprintable(" ".join(words)).capitalize()


def generate_party(
    language: str, country: dict[str, Any], random: Random, *, has_country_line: bool
) -> Party:
    """Return a seller or a buyer.

    Args:
        language: Of the words in its name.
        country: Its table in `locales/countries.toml`.
        random: The source of all choices.
        has_country_line: End the address with the country's name.
    """
    faker = get_faker(country["locale"])
    faker.seed_instance(random.getrandbits(48))
    trade = random.choice(locales.load_phrases(language, "products")["trades"])
    brand, surname = generate_brand_name(random), faker.last_name()
    names = [
        brand,
        brand,
        f"{brand} {trade}",
        f"{surname} {trade}",
        f"{trade} {surname}",
        brand.upper(),
        f"{surname} & {faker.last_name()}",
        f"{fill_wildcards('???', random)} {trade}",
        f"{faker.city()} {trade}",
        generate_filler_text(language, random, 3).title(),
        f"{generate_filler_text(language, random, 1)} {trade}",
    ]
    name = random.choice(names)
    if random.random() < 0.08:
        name = f"{faker.first_name()} {surname}"
    elif random.random() < 0.8:
        name = f"{name} {random.choice(country['legal_forms'])}".replace(" ,", ",")

    address_pattern = fill_wildcards(country["address"], random)
    if random.random() < 0.3:  # the names of real cities are often ordinary words
        address_pattern = address_pattern.replace(
            "{{city}}", generate_filler_text(language, random, 2).title()
        )
    if random.random() < 0.3:
        address_pattern = address_pattern.replace(", {{state_abbr}}", " {{state_abbr}}")
    address = faker.parse(address_pattern)
    if has_country_line:
        address += f"\n{country['name']}"
    domain = re.sub("[^a-z]", "", locales.normalize_text(name.split()[0])) + random.choice(
        [".example", ".test"]
    )
    return Party(_remove_unprintable(name), _remove_unprintable(address), domain)


def _remove_unprintable(text: str) -> str:
    """Remove the characters that the PDF standard fonts lack, and the spaces around line breaks."""
    return re.sub(r" *\n *", "\n", text.encode("cp1252", "ignore").decode("cp1252")).strip()
