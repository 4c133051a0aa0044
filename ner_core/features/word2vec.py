"""Training word2vec or fastText vectors on any text. The bundled `biomed` vectors were trained with it."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ner_core.errors import InputError
from ner_core.features.vectors import convert_keyed_vectors, import_gensim, save_vectors, zero_digits

_TOKEN_PATTERN = re.compile(r"\w+|\S")  # BC2GM's tokenization: each punctuation character is a token
MAX_VOCABULARY_SIZE = 90_000  # at 200 bytes per word, the table stays under 20 MB
MIN_COUNT = 3


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of the UTF-8 text file `path`, which may be compressed."""
    from smart_open import open as open_compressed

    try:
        with open_compressed(str(path.absolute()), encoding="utf-8-sig") as file:
            yield from file
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot be read as UTF-8 text: {error}", path) from None


def train_vectors(
    lines: Iterable[str],
    output_directory: Path,
    *,
    subwords: bool = False,
    embedding_dim: int = 200,
    epochs: int = 5,
    threads: int = 1,
) -> None:
    """Train skip-gram vectors on `lines`, lower-cased and with digits as 0, and save to `output_directory`.

    `subwords` selects fastText instead of word2vec. Training makes `epochs` passes over the text, and gives
    vectors of `embedding_dim` values. It is deterministic only if `threads` is 1.
    """
    models = import_gensim().models
    settings = {
        "vector_size": embedding_dim,
        "sg": 1,
        "sample": 1e-4,
        "min_count": MIN_COUNT,
        "workers": threads,
    }
    settings["max_final_vocab"] = MAX_VOCABULARY_SIZE
    model = models.FastText(**settings, bucket=200_000) if subwords else models.Word2Vec(**settings)
    with tempfile.TemporaryDirectory() as temporary_directory:
        corpus_path = Path(temporary_directory, "corpus.txt")
        with corpus_path.open("w", encoding="utf-8") as file:
            file.writelines(
                " ".join(_TOKEN_PATTERN.findall(zero_digits(line.lower()))) + "\n" for line in lines
            )
        model.build_vocab(corpus_file=str(corpus_path))
        if not len(model.wv):
            raise InputError(f"the vocabulary is empty: no word occurs at least {MIN_COUNT} times")
        model.train(corpus_file=str(corpus_path), total_words=model.corpus_total_words, epochs=epochs)
    save_vectors(convert_keyed_vectors(model.wv, quantize=True), output_directory)
