"""`ner fetch` and `ner vectors`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ner_core.errors import InputError


def fetch(name: Annotated[str, Argument(help="spacy-lg, or another name in the catalogue.")]) -> None:
    """Set up a corpus, the name lists or word vectors ahead of need."""
    from ner_core.data import catalogue
    from ner_core.features import pretrained

    if name not in catalogue.load_catalogue():
        raise InputError(
            f"there is no {name!r} in the catalogue. Choose from {', '.join(catalogue.load_catalogue())}."
        )
    if name in pretrained.VECTOR_NAMES:
        print(
            pretrained.fetch_spacy_vectors()
            if name == pretrained.SPACY_VECTORS
            else pretrained.get_vectors_directory(name)
        )
    else:
        print(*map(catalogue.fetch_file, catalogue.load_catalogue()[name].files.values()), sep="\n")


def vectors(
    texts: Annotated[list[Path], Argument(metavar="TEXT...", help="UTF-8 text, plain or compressed.")],
    out: Annotated[Path, Option(help="A new folder, to give as --vectors.")],
    subwords: Annotated[bool, Option("--subwords", help="fastText in place of word2vec.")] = False,
    epochs: Annotated[int, Option(min=1)] = 6,
    threads: Annotated[int, Option(min=1, help="More than one is quicker, and not repeatable.")] = 1,
) -> None:
    """Train word vectors on unlabelled text."""
    from ner_core.features.word2vec import read_lines, train_vectors
    from ner_core.files import check_output_directory

    check_output_directory(out)
    lines = (line for path in texts for line in read_lines(path))
    train_vectors(lines, out, subwords=subwords, epochs=epochs, threads=threads)
