"""Simulated OCR errors: wrong characters, lost accents, split, merged and dropped words, noisy boxes."""

from random import Random

from ner_core.invoices.document import Box, Word, union_boxes
from ner_core.invoices.generator.canvas import PlacedWord
from ner_core.invoices.locales import strip_accents

_SUBSTITUTIONS = {
    "0": "Oo", "1": "lI", "5": "S", "8": "B", "O": "0Q", "I": "l1", "l": "I1", "S": "5", "B": "8",
    "e": "co", "c": "e", "a": "o", "n": "rm", "i": "l", "t": "f", "u": "v", "o": "0a", ":": ";.", "°": "o*",
}  # fmt: skip


def add_ocr_noise(words: list[PlacedWord], error_rate: float, random: Random) -> list[PlacedWord]:
    """Return `words` with errors drawn from `random`. No annotated character is dropped.

    `error_rate` is the probability of substituting a character that resembles another. The probabilities of
    the errors in whole words are proportional to it.
    """
    keeps_accents, skew = random.random() < 0.6, random.gauss(0, 0.002)
    has_tight_boxes = random.random() < 0.6
    noisy_words: list[PlacedWord] = []
    for word in words:
        if set(word.annotation_indices) == {None} and random.random() < error_rate:
            continue
        word = word._replace(text=_substitute_characters(word.text, keeps_accents, error_rate, random))
        left, top, right, bottom = _get_tight_box(word) if has_tight_boxes else word.box
        shift = skew * left + random.gauss(0, 0.03 * word.font_size)
        word = word._replace(box=Box(left, top + shift, right, bottom + shift))
        if noisy_words and _are_adjacent(noisy_words[-1], word) and random.random() < 2 * error_rate:
            noisy_words[-1] = _merge_words(noisy_words[-1], word)
        elif len(word.text) > 3 and random.random() < error_rate:
            split_index = random.randrange(1, len(word.text))
            noisy_words += [_slice_word(word, 0, split_index), _slice_word(word, split_index, len(word.text))]
        else:
            noisy_words.append(word)
        if random.random() < error_rate / 2:  # a speck that is read as punctuation
            box = Box(right + word.font_size * 2, bottom - 2, right + word.font_size * 2.2, bottom)
            noisy_words.append(
                word._replace(text=random.choice(".,'|_~"), annotation_indices=(None,), box=box)
            )
    return noisy_words


def _substitute_characters(text: str, keeps_accents: bool, error_rate: float, random: Random) -> str:
    characters = []
    for character in text:
        if not keeps_accents:
            character = strip_accents(character)[:1].strip() or character
        if character in _SUBSTITUTIONS and random.random() < error_rate:
            character = random.choice(_SUBSTITUTIONS[character])
        characters.append(character)
    return "".join(characters)


def _get_tight_box(word: PlacedWord) -> Box:
    """Return the box of the glyphs of `word`, rather than that of its font."""
    has_ascender = any(char.isupper() or char.isdigit() or char in "bdfhklt" for char in word.text)
    has_descender = any(char in "gjpqy," for char in word.text)
    return word.box._replace(
        top=word.box.top + word.font_size * (0.18 if has_ascender else 0.35),
        bottom=word.box.bottom - word.font_size * (0.02 if has_descender else 0.2),
    )


def _are_adjacent(first: PlacedWord, second: PlacedWord) -> bool:
    return (
        first.page_index == second.page_index
        and abs(first.box.bottom - second.box.bottom) < second.font_size / 2
        and 0 <= second.box.left - first.box.right < second.font_size
    )


def _merge_words(first: PlacedWord, second: PlacedWord) -> PlacedWord:
    return second._replace(
        text=first.text + second.text,
        annotation_indices=first.annotation_indices + second.annotation_indices,
        box=union_boxes([first.box, second.box]),
    )


def _slice_word(word: PlacedWord, start: int, end: int) -> PlacedWord:
    text, box = Word(word.text, word.box).slice_characters(start, end)
    return word._replace(text=text, box=box, annotation_indices=word.annotation_indices[start:end])
