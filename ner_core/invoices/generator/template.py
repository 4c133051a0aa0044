"""A template: the random choices that are the same on all invoices of one layout."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from random import Random
from typing import Any

from ner_core.invoices import locales

_ENGLISH_KIND_WEIGHTS = {"billing": 38, "shop": 25, "trade": 27, "letter": 4, "receipt": 6}
_OTHER_KIND_WEIGHTS = {"billing": 12, "shop": 15, "trade": 56, "letter": 14, "receipt": 3}


class Template:
    """Each method's result is a hash of `template_id` and `name`, so a new choice changes no other."""

    def __init__(self, template_id: int) -> None:
        self.template_id = template_id

    def uniform(self, name: str, low: float, high: float) -> float:
        """Return the choice `name`, uniformly distributed from `low` to `high`."""
        digest = blake2b(f"{self.template_id}/{name}".encode(), digest_size=6).digest()
        return low + (high - low) * int.from_bytes(digest) / 2**48

    def bernoulli(self, name: str, probability: float, **probability_by_kind: float) -> bool:
        """Return the choice `name`: true with `probability`, unless `probability_by_kind` has this `kind`."""
        return self.uniform(name, 0, 1) < probability_by_kind.get(self.kind, probability)

    def choice[T](self, name: str, options: Sequence[T]) -> T:
        """Return the choice `name` among equally likely `options`."""
        return options[int(self.uniform(name, 0, len(options)))]

    def skewed_choice[T](self, name: str, options: Sequence[T]) -> T:
        """Return the choice `name` among `options`, of which earlier ones are likelier."""
        return options[int(self.uniform(name, 0, 1) ** 1.7 * len(options))]

    def weighted_choice[T](self, name: str, weights: Mapping[T, float]) -> T:
        """Return the choice `name` among the keys of `weights`."""
        return self.make_random(name).choices(list(weights), list(weights.values()))[0]

    def make_random(self, name: str) -> Random:
        """Return a random number generator that is seeded by `name`."""
        return Random(f"{self.template_id}/{name}")

    @cached_property
    def country(self) -> dict[str, Any]:
        """The seller's table in `locales/countries.toml`."""
        countries = locales.load_table("countries")
        weights = {key: country["weight"] for key, country in countries.items()}
        return countries[self.weighted_choice("country", weights)]

    @cached_property
    def language(self) -> str:
        return self.country["language"]

    @cached_property
    def kind(self) -> str:
        """`billing`, `shop`, `trade`, `letter` or `receipt`."""
        return self.weighted_choice(
            "kind", _ENGLISH_KIND_WEIGHTS if self.language == "en" else _OTHER_KIND_WEIGHTS
        )
