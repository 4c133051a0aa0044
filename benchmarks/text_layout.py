"""Entity F1 of the bundled `gene` tagger on BC2GM's dev set, laid out as raw text in several ways.

python benchmarks/text_layout.py
"""

import textwrap
from bisect import bisect_left
from collections.abc import Callable
from itertools import batched

from own_data import detokenize_sentence

import ner_core
from ner_core.data.corpus import Corpus

SENTENCES_PER_DOCUMENT = 40
SENTENCES_PER_PARAGRAPH = 5


def format_paragraphs(sentences: list[str], width: int | None = None, *, headings: bool = False) -> str:
    """Join `sentences` into paragraphs, wrapped at `width`. With `headings`, the shortest heads each."""
    paragraphs = []
    for group in batched(sentences, SENTENCES_PER_PARAGRAPH, strict=False):
        index = min(range(len(group)), key=lambda index: len(group[index])) if headings else len(group)
        before, after = " ".join(group[:index]), " ".join(group[index + 1 :])
        if width:
            before, after = textwrap.fill(before, width), textwrap.fill(after, width)
        heading = group[index].removesuffix(".") if headings else ""
        paragraphs += [before, f"{heading}\n{after}".strip()]
    return "\n\n".join(filter(None, paragraphs))


LAYOUTS: dict[str, Callable[[list[str]], str]] = {
    "paragraphs, not wrapped": format_paragraphs,
    "wrapped at 72 columns": lambda sentences: format_paragraphs(sentences, 72),
    "wrapped at 40 columns": lambda sentences: format_paragraphs(sentences, 40),
    "wrapped at 72 columns, under headings": lambda lines: format_paragraphs(lines, 72, headings=True),
    "not wrapped, under headings": lambda sentences: format_paragraphs(sentences, headings=True),
    "one sentence a line": "\n".join,
    "a list without full stops": lambda sentences: "\n".join(line.removesuffix(".") for line in sentences),
    "a bulleted list": lambda sentences: "\n".join(f"- {line.removesuffix('.')}" for line in sentences),
}


def compute_f1(tagger: ner_core.Tagger, documents: list, layout: Callable, *, by_line: bool = False) -> float:
    """Entities are compared by their position among the alphanumeric characters, which no layout changes."""

    def locate(text: str, ranges: list[tuple[int, int]]) -> set[tuple[int, int]]:
        offsets = [offset for offset, character in enumerate(text) if character.isalnum()]
        return {(bisect_left(offsets, start), bisect_left(offsets, end)) for start, end in ranges}

    def concatenate(parts: list) -> tuple[str, list[tuple[int, int]]]:
        text, ranges = "", []
        for part in parts:
            ranges += [(len(text) + entity.start, len(text) + entity.end) for entity in part.entities]
            text += part.text
        return text, ranges

    correct_count = total_count = 0
    for sentences in documents:
        text = layout([sentence.text for sentence in sentences])
        gold = locate(*concatenate(sentences))
        predicted = locate(*concatenate(tagger.tag(text.splitlines() if by_line else [text])))
        correct_count += len(gold & predicted)
        total_count += len(gold) + len(predicted)
    return 200 * correct_count / total_count


def main() -> None:
    tagger = ner_core.load("gene")
    sentences = map(detokenize_sentence, Corpus("bc2gm").split("dev"))
    documents = list(batched(sentences, SENTENCES_PER_DOCUMENT, strict=False))
    print("| layout | F1 |")
    for name, layout in LAYOUTS.items():
        print(f"| {name} | {compute_f1(tagger, documents, layout):.1f} |", flush=True)
    by_line = compute_f1(tagger, documents, LAYOUTS["wrapped at 72 columns"], by_line=True)
    print(f"| wrapped at 72 columns, each line tagged alone | {by_line:.1f} |")


if __name__ == "__main__":
    main()
