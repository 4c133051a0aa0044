"""Tokenization of raw text, matching the way that a model's training data was tokenized."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise

from ner_core.data import normalization
from ner_core.data.line_wrapping import unwrap_lines
from ner_core.data.normalization import MappedText, Offsets
from ner_core.data.sentence_boundaries import COMMON_ABBREVIATIONS, split_sentences
from ner_core.data.types import Sentence
from ner_core.errors import InputError

MAX_TOKENS = 200
_MAX_ABBREVIATIONS = 300
_MAX_SAMPLE_SENTENCES = 20_000  # that `learn` examines
_MIN_SINGLE_CHARACTER_FRACTION = 0.9  # of the alphanumeric tokens of a corpus with one character a token

_CHARACTER_CLASSES = {"digits": r"\d", "ascii": "[A-Za-z]", "other": r"[^\W\d_A-Za-z]"}
# All that a splitter may hold. Nothing else reaches its pattern, so a saved one is safe to load.
_ALLOWED_VALUES: dict[str, Sequence[str]] = {
    "in_words": "-'./&_+:@",
    "in_numbers": "-./,:",
    "prefixes": "#@$+-.",
    "clitics": ("'s", "n't", "'re", "'ve", "'ll", "'d", "'m"),
    "characters": tuple(_CHARACTER_CLASSES),
}
_ABBREVIATION = re.compile(r"[A-Za-z]{2,6}\.")

# Chinese and Japanese have no spaces, so each of their characters is a token.
_LETTER = r"[^\W_\u3040-\u30ff\u3400-\u9fff]"
_PUNCTUATION = r"[!-/:-@\[-^`{-~]"
_URL = r"""(?:https?://|www\.)[^\s<>"]{0,500}[\w/]"""
_WEB = rf"{_URL}|&(?:amp|lt|gt|quot);|(?<!\S)(?:[:;=]-?[()DPp/]|<3)(?!\w)"
_FLAG = r"[\U0001f1e6-\U0001f1ff]{2}"
_HYPHENATED_LINE_BREAK = re.compile(r"(?<=[-\xad])(?:\r\n?|\n)[ \t]*")


def normalize_token(token: str) -> str:
    """Return the form of `token` that a model sees: in NFC, with ASCII hyphens and no invisible characters.

    A token that was hyphenated across lines loses its line break. The result is empty only if `token` is.
    """
    if token.isascii() and token.isprintable():
        return token
    joined = _HYPHENATED_LINE_BREAK.sub("", normalization.replace_hyphens(token))
    return unicodedata.normalize("NFC", normalization.remove_invisible(joined)) or token


@dataclass(frozen=True, kw_only=True)
class Splitter:
    """A tokenizer that splits at all white space and punctuation, except where its fields say otherwise."""

    in_words: str = ""  # characters that stay inside a word: well-known, AT&T
    in_numbers: str = ""  # characters that stay between digits: 1,200.50
    prefixes: str = ""  # characters that stay before a word: #tag, @name, -3
    clitics: tuple[str, ...] = ()  # suffixes that are separate tokens: 's, n't
    abbreviations: tuple[str, ...] = ()  # words that keep their full stop: Mr.
    initials: bool = False  # J. and U.S. keep their full stops
    repeats: bool = False  # ... and -- are one token
    clusters: bool = False  # any run of punctuation is one token: ),
    web: bool = False  # URLs, &amp; and :-) are one token
    characters: tuple[str, ...] = ()  # the keys of `_CHARACTER_CLASSES` of which each character is a token
    spaces: bool = False  # `sentences` gives the white space between two tokens as a token " "

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, list):  # JSON has no tuples
                value = tuple(value)
                object.__setattr__(self, name, value)
            if type(value) is not type(getattr(Splitter, name)) or not _is_allowed(name, value):
                raise InputError(f"the splitter field `{name}` is not valid: got {value!r:.60}")

    @classmethod
    def learn(cls, sentences: Iterable[Sentence]) -> Splitter:
        """Infer the splitter that would have given `sentences` their tokens."""
        sentences = list(sentences)
        tokenized = [sentence for sentence in sentences if sentence.raw is None]
        if 2 * len(tokenized) <= len(sentences):
            return cls()  # the readers split raw text with the default splitter
        sample = _TokenSample(tokenized[:: 1 + len(tokenized) // _MAX_SAMPLE_SENTENCES])
        characters = sample.find_character_classes()
        return cls(
            in_words=sample.find_joined("in_words", r"[^\W\d]{0}\w|\w{0}[^\W\d]", r" {} (?<=\w...)[^\W\d]"),
            in_numbers=sample.find_joined("in_numbers", r"\d{}\d", r" {} (?<=\d...)\d"),
            prefixes=sample.find_joined("prefixes", r"^{}\w", r" {} \w"),
            clitics=sample.find_clitics(),
            abbreviations=sample.find_abbreviations(),
            initials=sample.is_joined(r"^(?:[A-Za-z]\.)+$", r" [A-Z] \. \w"),
            repeats=sample.is_joined(rf"^({_PUNCTUATION})\1+$", rf" ({_PUNCTUATION}) \1 "),
            clusters=sample.is_joined(r'^(?:[)"][.,]|[.,][)"])$', r' (?:[)"] [.,]|[.,] [)"]) ', min_odds=1),
            web=sample.is_joined(f"^(?:{_URL})", r" https? : /"),
            characters=characters,
            spaces=bool(characters) and sample.has_space_tokens,
        )

    def split(self, text: str) -> list[Offsets]:
        """Return the offsets of each token of `text`. Every visible character is in exactly one token."""
        normal_text, mappings = _normalize_text(text)
        return _map_to_original(list(self._find_tokens(normal_text)), mappings)

    def sentences(self, text: str, max_tokens: int = MAX_TOKENS) -> Iterator[Sentence]:
        """Yield `text` in sentences of at most `max_tokens`, lazily. Their offsets count from its start."""
        if max_tokens < 1:
            raise InputError(f"`max_tokens` must be at least 1, got {max_tokens}")
        normal_text, mappings = _normalize_text(text)
        for normal_offsets in split_sentences(normal_text, self._find_tokens(normal_text), max_tokens):
            offsets = _map_to_original(normal_offsets, mappings)
            if self.spaces:
                offsets = _insert_spaces(text, offsets)
                tokens = [text[start:end].strip() or " " for start, end in offsets]
            else:
                tokens = [text[start:end] for start, end in offsets]
            yield Sentence(tuple(tokens), (), text, tuple(offsets))

    def _find_tokens(self, text: str) -> Iterator[Offsets]:
        return map(re.Match.span, _compile_token_pattern(self).finditer(text))


class _TokenSample:
    """The statistics of tokenized sentences from which `Splitter.learn` infers each field."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        lines = (" ".join(map(normalize_token, sentence.tokens)) for sentence in sentences)
        self.text = "".join(f" {line} \n" for line in lines).replace("’", "'")
        self.counts = Counter(self.text.split())
        self.punctuated_counts = {token: count for token, count in self.counts.items() if not token.isalnum()}
        self.has_space_tokens = 2 * sum(" " in sentence.tokens for sentence in sentences) > len(sentences)

    def count_punctuated(self, pattern: str) -> int:
        """Count the tokens with punctuation in which `pattern` occurs."""
        search = re.compile(pattern).search
        return sum(count for token, count in self.punctuated_counts.items() if search(token))

    def is_joined(self, joined_pattern: str, split_pattern: str, min_odds: float = 0.1) -> bool:
        """Return whether `joined_pattern` in tokens is `min_odds` times as frequent as `split_pattern`.

        Low odds suffice: a corpus that splits at hyphens has no hyphenated word at all, while one that
        keeps them still has dashes.
        """
        joined_count = self.count_punctuated(joined_pattern)
        return joined_count > 0 and joined_count > min_odds * len(re.findall(split_pattern, self.text))

    def find_joined(self, field_name: str, joined_template: str, split_template: str) -> str:
        """Return the allowed characters of `field_name` that are joined, when put into the two templates."""
        escapes = {character: re.escape(character) for character in _ALLOWED_VALUES[field_name]}
        return "".join(
            character
            for character, escaped in escapes.items()
            if self.is_joined(joined_template.format(escaped), split_template.format(escaped))
        )

    def find_clitics(self) -> tuple[str, ...]:
        """Return the clitics that are more often a token than the end of one."""
        clitics = _ALLOWED_VALUES["clitics"]
        return tuple(
            clitic for clitic in clitics if self.counts[clitic] > self.count_punctuated(rf"\w{clitic}$")
        )

    def find_abbreviations(self) -> tuple[str, ...]:
        """Return the words that mostly keep their full stop."""
        counts = self.punctuated_counts
        split_counts = Counter(re.findall(r" (\w+) \. (?!\n)", self.text))
        abbreviations = [
            token
            for token in sorted(counts, key=lambda token: (-counts[token], token))
            if _ABBREVIATION.fullmatch(token) and counts[token] > split_counts[token[:-1]]
        ]
        if abbreviations:  # then the common ones that this corpus lacks keep theirs too
            unseen = COMMON_ABBREVIATIONS - {token.removesuffix(".") for token in self.counts}
            abbreviations += sorted(f"{word}." for word in unseen)
        return tuple(sorted(abbreviations[:_MAX_ABBREVIATIONS]))

    def find_character_classes(self) -> tuple[str, ...]:
        """For a corpus with one character a token, return the classes whose runs it does not keep whole."""
        word_counts = {token: count for token, count in self.counts.items() if token.isalnum()}
        single_count = sum(count for token, count in word_counts.items() if len(token) == 1)
        if single_count <= _MIN_SINGLE_CHARACTER_FRACTION * sum(word_counts.values()):
            return ()
        return tuple(
            name
            for name, pattern in _CHARACTER_CLASSES.items()
            if len(re.findall(pattern * 2, self.text)) <= len(re.findall(f" {pattern}" * 2 + " ", self.text))
        )


def _normalize_text(text: str) -> tuple[str, list[MappedText]]:
    """Return the form of `text` that is tokenized, and the mappings that lead back to it, in order."""
    if not text.isascii():
        text = normalization.replace_hyphens(text)
    mappings: list[MappedText] = []
    for normalize in (normalization.compose, unwrap_lines):
        if mapping := normalize(text):
            text = mapping.text
            mappings.insert(0, mapping)
    return text, mappings


def _map_to_original(offsets: list[Offsets], mappings: list[MappedText]) -> list[Offsets]:
    for mapping in mappings:
        offsets = mapping.map_to_original(offsets)
    return offsets


def _insert_spaces(text: str, offsets: list[Offsets]) -> list[Offsets]:
    gaps = [(end, start) for (_, end), (start, _) in pairwise(offsets) if text[end:start].isspace()]
    return sorted(offsets + gaps)


def _is_allowed(field_name: str, value: str | tuple[object, ...] | bool) -> bool:
    if isinstance(value, bool):
        return True
    if field_name == "abbreviations":
        matches = (isinstance(word, str) and _ABBREVIATION.fullmatch(word) for word in value)
        return len(value) <= _MAX_ABBREVIATIONS and all(matches)
    allowed = tuple(_ALLOWED_VALUES[field_name])
    return len(value) <= len(allowed) and all(item in allowed for item in value)


def _build_character_class(characters: str) -> str:
    return f"[{re.escape(characters)}]".replace("'", "'’") if characters else "(?!)"


def _build_word_pattern(splitter: Splitter, clitic: str, mark: str) -> str:
    letters = f"{_LETTER}{{1,100}}"
    if splitter.characters:
        single = "|".join(_CHARACTER_CLASSES[name] for name in splitter.characters)
        letters = f"(?:(?!{single}){_LETTER}){{1,100}}"
    if "n't" in splitter.clitics:
        letters += r"(?!['’][tT]\b(?<=[nN]..))"  # backtracks before the n
    in_words, in_numbers = map(_build_character_class, (splitter.in_words, splitter.in_numbers))
    connector = rf"(?!{clitic}){in_words}|{in_numbers}(?<=\d.)(?=\d)"
    word = rf"{letters}(?:(?=[^ ])(?:(?:{connector}){letters}|{mark}(?:{letters})?)){{0,50}}"

    by_length = groupby(sorted(splitter.abbreviations, key=len), len)
    lookbehinds = [rf"(?<=\b(?:{'|'.join(map(re.escape, words))}))" for _, words in by_length]
    if splitter.initials:
        lookbehinds.append(r"(?<=\b[A-Z]\.)")
    if lookbehinds:  # the full stop that ends a line is a separate token, even after an abbreviation
        word += rf"(?:\.(?![.\r\n]|\Z)(?:{'|'.join(lookbehinds)}))?"
    return word


@lru_cache(maxsize=16)
def _compile_token_pattern(splitter: Splitter) -> re.Pattern[str]:
    """Match one token. Every repeat is bounded, so time is linear in the text and no token is huge."""
    # What belongs to the character before it: accents, vowel signs, joiners and emoji modifiers.
    # The class is slow to test, so a lookahead rejects ASCII first.
    marks = normalization.get_combining_marks()
    mark = rf"(?![\0-\x7f])[{marks}\xad\u200c\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e01ef]"
    clitic = "(?i:{})(?!\\w)".format("|".join(splitter.clitics).replace("'", "['’]") or "(?!)")
    word = _build_word_pattern(splitter, clitic, mark)
    alternatives = [
        (splitter.web, _WEB),
        (splitter.initials, rf"(?:[A-Za-z]\.){{2,10}}(?:-{word}|(?!\w))"),
        (splitter.clitics, clitic),
        (True, word),
        (splitter.prefixes, rf"(?<![^\s(\[\"]){_build_character_class(splitter.prefixes)}{word}"),
        (splitter.clusters, rf"{_PUNCTUATION}{{2,50}}(?!{mark})"),
        (splitter.repeats, rf"(?P<same>[-.!?*=_~`'])(?P=same){{1,50}}(?!{mark})"),
        (True, rf"(?:{_FLAG}|\S)(?:\u200d[^\w\s]|{mark}){{0,50}}"),
    ]
    return re.compile(rf"(?=\S)(?:{'|'.join(pattern for enabled, pattern in alternatives if enabled)})")
