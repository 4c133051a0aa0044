"""Grouping of a long text's tokens into sentences."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ner_core.data.normalization import Offsets

# Words whose full stop ends no sentence.
COMMON_ABBREVIATIONS = frozenset(
    ["Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "Gen", "Sen", "No", "Fig", "al", "vs"]
)
_CLOSING_TOKENS = ('"', "'", "”", "’", ")")


def split_sentences(text: str, offsets: Iterable[Offsets], max_tokens: int) -> Iterator[list[Offsets]]:
    """Group the token `offsets` of `text` into sentences, lazily.

    A text of at most `max_tokens` is one sentence. A longer one is cut at each line break and sentence
    end, and else at `max_tokens`.
    """
    offsets = iter(offsets)
    first_tokens = list(islice(offsets, max_tokens + 1))
    if len(first_tokens) <= max_tokens:
        if first_tokens:
            yield first_tokens
        return
    sentence = first_tokens[:1]
    end = first_tokens[0][1]
    for token in chain(first_tokens[1:], offsets):
        start = token[0]
        if len(sentence) == max_tokens or (
            start > end
            and (start > end + 1 or text[end] != " " or not text[end - 1].isalnum())  # false for most gaps
            and _is_boundary(text, sentence, start)
        ):
            yield sentence
            sentence = []
        sentence.append(token)
        end = token[1]
        if text[start] in "。！？":  # these need no space after them
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _is_boundary(text: str, sentence: list[Offsets], next_start: int) -> bool:
    """Return whether `sentence` ends in the white space before the token at `next_start`."""
    if not sentence:
        return False
    gap = text[sentence[-1][1] : next_start]
    if gap.splitlines() != [gap]:
        return True
    last_tokens = sentence[-4:]
    while last_tokens and text[slice(*last_tokens[-1])] in _CLOSING_TOKENS:
        last_tokens.pop()
    if len(last_tokens) < 2:
        return False
    punctuation = text[slice(*last_tokens[-1])]
    if punctuation[0] not in ".!?" or punctuation.strip(".!?\"')"):
        return False
    if punctuation == "." and _is_abbreviation(text, *last_tokens[-2]):
        return False
    initial = text[next_start]
    return (initial.isalpha() and not initial.islower()) or initial in '"“‘¿¡'


def _is_abbreviation(text: str, start: int, end: int) -> bool:
    """Return whether the word that ends with the token from `start` to `end` is a title or an initial."""
    while start > 0 and end - start < 5 and text[start - 1].isalpha():  # a token may be one character
        start -= 1
    word = text[start:end]
    return word in COMMON_ABBREVIATIONS or (len(word) == 1 and word.upper() != word.lower())
