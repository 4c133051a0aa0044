import numpy as np
import pytest
import torch

from ner_core.features import encoders, pretrained
from ner_core.features.static_embeddings import extract_static_embeddings
from ner_core.features.vectors import Vectors


def test_static_embeddings_preserve_distances_and_only_training_words_fit_projection(tmp_path):
    training_words = [first + second for first in "abcdefghij" for second in "klmnopqrst"] + ["gene"]
    base_vectors = pretrained.open_vectors("biomed")
    words, tables = [*training_words, "kinase"], []
    for index, other_words in enumerate((["kinase"], ["kinase", "zebra", "42"])):
        directory = tmp_path / str(index)
        extract_static_embeddings(
            encoders.TINY_RANDOM, training_words, other_words, base_vectors, directory, "cpu"
        )
        tables.append(torch.from_numpy(Vectors.open(directory).lookup(words)))
    base_dim = base_vectors.embedding_dim
    np.testing.assert_allclose(tables[0][:, :base_dim], base_vectors.lookup(words), atol=2e-3, rtol=2e-3)

    layers = encoders.load(encoders.TINY_RANDOM, "mix").encode([[word] for word in words])
    unprojected = torch.from_numpy(layers[:, :2].astype(np.float32).mean(1))
    distances = [torch.pdist(unprojected), *(torch.pdist(table[:, base_dim:]) for table in tables)]
    assert np.corrcoef(distances).min() == pytest.approx(1, abs=1e-3)
