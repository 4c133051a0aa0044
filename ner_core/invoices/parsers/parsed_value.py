"""The types that all parsers share: their result, and the locale that they parse under."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ParsedValue:
    """The result of parsing a text.

    Attributes:
        value: The normalised value; with a `problem`, the text as printed.
        problem: Why the text is invalid or ambiguous. It appears in the JSON and CSV output.
        alternatives: The normalised values that an ambiguous text may denote.
    """

    value: str
    problem: str | None = None
    alternatives: tuple[str, ...] = ()

    @property
    def interpretations(self) -> tuple[str, ...]:
        """The possible normalised values: one if the text is valid, and none if it is invalid."""
        return self.alternatives if self.problem else (self.value,)


@dataclass(frozen=True)
class DocumentLocale:
    """How a document writes dates and amounts. None means unknown."""

    is_day_first: bool | None = None
    decimal_separator: str | None = None
    is_year_day_month: bool = False  # the order of dates that start with the year

    @classmethod
    def from_language(cls, language: str | None) -> DocumentLocale:
        """Return the locale that `language` alone implies."""
        if language is None:
            return cls()
        if language == "en":
            return cls(decimal_separator=".")
        return cls(is_day_first=True, decimal_separator=",")
