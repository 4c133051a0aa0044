"""Static word embeddings extracted from a contextual encoder, by encoding each word without context."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np

from ner_core.features import encoders
from ner_core.features.vectors import Vectors, convert_to_float16, save_vectors

PCA_DIM = 300
WORDS_PER_CHUNK = 5000


def extract_static_embeddings(
    encoder_name: str,
    train_words: Sequence[str],
    other_words: Sequence[str],
    base_vectors: Vectors | None,
    output_directory: Path,
    device: str,
) -> None:
    """Write embeddings of `train_words` and `other_words` to `output_directory`.

    The encoder `encoder_name` runs on `device`, and its output is reduced by a PCA that is fitted on
    `train_words` only. If `base_vectors` is given, each row starts with the word's vector from it.
    """
    words = list(dict.fromkeys([*train_words, *other_words]))
    encoder = encoders.load(encoder_name, "mix", device)
    chunks = ([[word] for word in chunk] for chunk in batched(words, WORDS_PER_CHUNK, strict=False))
    # Omit the top third of the layers, which is specific to the pretraining task and to the context.
    table = np.concatenate([encoder.encode(chunk)[:, :2].mean(1, dtype=np.float32) for chunk in chunks])
    train_count = len(set(train_words))
    table -= table[:train_count].mean(0)
    eigenvectors = np.linalg.eigh(table[:train_count].T @ table[:train_count])[1]
    table = table @ eigenvectors[:, ::-1][:, :PCA_DIM]
    table /= table[:train_count].std()
    if base_vectors is not None:
        base_table = base_vectors.lookup(words)
        table = np.concatenate([base_table, table * base_table[:train_count].std()], 1)
    rows = {word: row for row, word in enumerate(words)}
    save_vectors(Vectors(rows, {"table": convert_to_float16(table)}), output_directory)
