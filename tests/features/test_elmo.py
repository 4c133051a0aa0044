"""ELMo through the real tensorflow-hub, on a tiny SavedModel with the signature of google/elmo/3."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ner_core.errors import MissingResource
from ner_core.features import contextual, encoders

SENTENCES = [["a", "bb"], [], ["ccc", "é", "eeeee"], ["dddd"]]


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TFHUB_CACHE_DIR", str(tmp_path / "tfhub"))


@pytest.fixture(scope="module")
def tf():
    pytest.importorskip("tensorflow_hub")
    return pytest.importorskip("tensorflow")


@pytest.fixture(scope="module")
def elmo_name(tf, tmp_path_factory):
    """A model whose layers output each word's byte length, the cumulative length, and the sentence length."""
    module = tf.Module()
    module.scale = tf.Variable([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.string), tf.TensorSpec([None], tf.int32)])
    def encode_tokens(tokens, sequence_len):
        size = tf.cast(tf.strings.length(tokens), tf.float32)[:, :, None]  # [B, T, 1]
        ones = tf.ones_like(size) * tf.ones(4)  # [B, T, 4]
        return {
            "word_emb": size * module.scale,
            "lstm_outputs1": ones * tf.cumsum(size, axis=1),
            "lstm_outputs2": ones * tf.cast(sequence_len, tf.float32)[:, None, None],
            "elmo": -ones,
        }

    path = tmp_path_factory.mktemp("elmo")
    tf.saved_model.save(module, str(path), signatures={"tokens": encode_tokens})
    return f"elmo:{path}"


def build_expected_features():
    words = [(1, 1, 2), (2, 3, 2), (3, 3, 3), (2, 5, 3), (5, 10, 3), (4, 4, 1)]
    return np.array([[[size, 2 * size] * 2, [total] * 4, [length] * 4] for size, total, length in words])


def test_encode_returns_three_layers_in_input_order(elmo_name):
    encoder = encoders.load(elmo_name, "mix")
    features = encoder.encode(SENTENCES)
    assert (encoder.shape, features.dtype) == ((3, 4), np.float16)
    assert np.array_equal(features, build_expected_features())


def test_cached_returns_summed_layers(elmo_name):
    table, rows = contextual.cached(elmo_name, "last4", SENTENCES)
    assert np.array_equal(table[rows], build_expected_features().sum(axis=1, keepdims=True))


def test_load_rejects_missing_or_non_elmo_model(tf, tmp_path):
    with pytest.raises(MissingResource, match="elmo:DIRECTORY"):
        encoders.load(f"elmo:{tmp_path / 'absent'}", "mix")
    tf.saved_model.save(tf.Module(), str(tmp_path / "other"))
    with pytest.raises(MissingResource, match="not ELMo"):
        encoders.load(f"elmo:{tmp_path / 'other'}", "mix")


def test_missing_tensorflow_hub_error_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_hub", None)
    with pytest.raises(MissingResource, match=r"\.\[elmo\]"):
        encoders.load("elmo", "mix")


def test_truncated_download_is_replaced(tmp_path, monkeypatch):
    """Uses a mock of tensorflow-hub, which downloads only if the cache directory does not exist."""
    directory = tmp_path / "cache" / "tfhub" / "elmo"

    def resolve_url(url):
        if not directory.exists():
            directory.mkdir()
            (directory / "saved_model.pb").write_text('{"tokens": 1}')
        return str(directory)

    def load_module(path):
        return SimpleNamespace(signatures=json.loads(Path(path, "saved_model.pb").read_text()))

    monkeypatch.setitem(sys.modules, "tensorflow_hub", SimpleNamespace(resolve=resolve_url, load=load_module))
    directory.mkdir(parents=True)
    (directory / "saved_model.pb").write_text('{"tok')
    assert encoders._load_tfhub_module(encoders.ELMO_URL).signatures == {"tokens": 1}
