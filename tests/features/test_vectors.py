import bz2
import gzip
import os
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import ft_ngram_hashes, load_facebook_vectors, save_facebook_model
from hypothesis import given, settings
from hypothesis import strategies as st

import ner_core
from ner_core.errors import InputError, MissingResource
from ner_core.features.pretrained import (
    compute_fingerprint,
    fetch_spacy_vectors,
    get_vectors_directory,
    open_vectors,
)
from ner_core.features.vectors import Vectors, convert_keyed_vectors, hash_ngrams, save_vectors
from ner_core.features.word2vec import train_vectors
from ner_core.files import hash_file, hash_json
from ner_core.paths import get_cache_directory

WORDS = ["the", "Zürich", "p00", "1996"]
TABLE = np.random.default_rng(0).normal(size=(4, 5)).astype("float32")


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NER_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def fasttext_path(tmp_path, news):
    model = FastText(
        [list(sentence.tokens) for sentence in news["train"]], vector_size=8, bucket=500, workers=1
    )
    save_facebook_model(model, str(tmp_path / "ft.bin"))
    return tmp_path / "ft.bin"


def open_text(directory, text):
    (directory / "vectors.vec").write_bytes(text.encode())
    return open_vectors(str(directory / "vectors.vec"))


@pytest.mark.parametrize(
    "name", ["w2v.txt", "w2v.bin", "w2v.bin.gz", "glove.txt", "glove.txt.gz", "glove.zip"]
)
def test_open_vectors_reads_each_format(name, tmp_path):
    path = tmp_path / name
    if name.startswith("w2v"):
        vectors = KeyedVectors(5)
        vectors.add_vectors(WORDS, TABLE)
        vectors.save_word2vec_format(str(path), binary=".bin" in name)
    else:
        text = "".join(
            f"{word} {' '.join(map(str, row))}\n" for word, row in zip(WORDS, TABLE, strict=True)
        ).encode()
        path.write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
        if name.endswith(".zip"):
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("glove.txt", text)
    actual = open_vectors(str(path)).lookup([*WORDS, "THE", "P53", "unheard"])
    np.testing.assert_allclose(actual, [*TABLE, TABLE[0], TABLE[2], np.zeros(5)], atol=2e-3)


def test_glove_word_may_contain_no_break_space(tmp_path):
    (tmp_path / "glove.txt").write_text("the 1 2\n.\xa0. 3 4\nat 5 6\nend 7 8\n")
    assert open_vectors(str(tmp_path / "glove.txt")).lookup(["end", ".\xa0."]).tolist() == [[7, 8], [3, 4]]


def test_fasttext_lookup_matches_gensim(fasttext_path):
    words = ["the", "unheardof", "größer"]
    expected = load_facebook_vectors(str(fasttext_path))[words]
    np.testing.assert_allclose(open_vectors(str(fasttext_path)).lookup(words), expected, atol=2e-3)


@pytest.mark.parametrize("subwords", [False, True])
def test_training_is_deterministic(subwords, tmp_path, news):
    for name in "ab":
        train_vectors(
            (sentence.text for sentence in news["train"]),
            tmp_path / name,
            subwords=subwords,
            embedding_dim=8,
            epochs=1,
        )
    first, second = (open_vectors(str(tmp_path / name)).lookup(["The", "unheardof"]) for name in "ab")
    assert np.array_equal(first, second) and first[0].any() and first[1].any() == subwords


def test_bundled_vectors_rank_related_words_higher():
    kinase, phosphatase, table = open_vectors("biomed").lookup(["kinase", "phosphatase", "table"])
    assert kinase @ phosphatase / np.linalg.norm(phosphatase) > 2 * kinase @ table / np.linalg.norm(table)


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [("spacy-lg", "make vectors"), ("pubmed", "NER_DATA"), ("glove-840b", "glove.840B")],
)
def test_missing_vectors_error_names_remedy(name, expected_message):
    with pytest.raises(MissingResource, match=expected_message):
        open_vectors(name)


@pytest.mark.parametrize(
    "content", [b"", b"just some words\nand more\n", b"\x00\xff\x01", b"5 3\nthe 1 2 3\n"]
)
def test_invalid_file_error_names_file(content, tmp_path):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.txt"):
        open_vectors(str(tmp_path / "bad.txt"))


def test_missing_gensim_error_names_install_command(fasttext_path, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    with pytest.raises(MissingResource, match="make gensim"):
        open_vectors(str(fasttext_path))
    with pytest.raises(MissingResource, match="make gensim"):
        train_vectors(["a a a"], tmp_path / "trained")


def test_text_file_loads_without_gensim(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    assert open_text(tmp_path, "the 1 2\n").lookup(["the"]).tolist() == [[1, 2]]


def test_saved_model_with_subwords_tags_without_gensim(monkeypatch):
    tagger = ner_core.load(Path(__file__).parents[1] / "fixtures" / "model-1-subwords")
    text = "Unheardof Zürichers left Tolmark ."
    expected = tagger.tag(text).to_json()
    monkeypatch.setitem(sys.modules, "gensim", None)
    assert tagger.tag(text).to_json() == expected


@settings(max_examples=300)
@given(st.text(max_size=12), st.integers(0, 5), st.integers(0, 7), st.integers(1, 2_000_000))
def test_ngram_hashes_match_gensim(word, min_length, max_length, bucket_count):
    arguments = word, min_length, max_length, bucket_count
    assert hash_ngrams(*arguments) == ft_ngram_hashes(*arguments)


@pytest.mark.parametrize("header", ["", "4 2\n", "\ufeff4 2\r\n"])
def test_word_may_contain_spaces(header, tmp_path):
    vectors = open_text(tmp_path, f"{header}Route 66 1 2\nNew Harlowe 3 4 \n\nWeb 2.0 5 6\rferry 7 8")
    assert vectors.rows == {"Route 66": 0, "New Harlowe": 1, "Web 2.0": 2, "ferry": 3}
    assert vectors.tensors["table"].tolist() == [[1, 2], [3, 4], [5, 6], [7, 8]]


def test_numeric_empty_and_duplicate_words(tmp_path):
    vectors = open_text(tmp_path, "\ufeff1996 1 2\n0.25 3 4\n 5 6\n1996 7 8\n")
    assert vectors.lookup(["1996", "0.25", ""]).tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize("line", ["b 0.25", "b c 0.25", "b 0.25 0.25 0.25", "b 0,25 0,25"])
def test_malformed_line_error_names_line(line, tmp_path):
    with pytest.raises(InputError, match=r"vectors\.vec, line 2: expected a"):
        open_text(tmp_path, f"a 1 2\n{line}\nc 5 6\n")


def test_header_must_match_dimension(tmp_path):
    with pytest.raises(InputError, match="declares 2 values per word, but the lines have 3"):
        open_text(tmp_path, "2 2\na 1 2 3\nb 4 5 6\n")


@pytest.mark.parametrize("value", ["nan", "-inf", "70000", "1e99"])
def test_non_finite_value_in_text_file_is_rejected(value, tmp_path):
    with pytest.raises(InputError, match=r"vectors\.vec, line 3: the vector of 'b' .* NaN"):
        open_text(tmp_path, f"2 2\na 1 2\nb 3 {value}\n")


@pytest.mark.parametrize("value", [np.nan, np.inf, 70000])
def test_non_finite_value_in_binary_file_is_rejected(value, tmp_path):
    keyed_vectors = KeyedVectors(5)
    keyed_vectors.add_vectors(WORDS, TABLE)
    keyed_vectors.vectors[1, 2] = value
    keyed_vectors.save_word2vec_format(str(tmp_path / "w2v.bin"), binary=True)
    with pytest.raises(InputError, match=r"w2v\.bin: the vector of 'Zürich' .* NaN"):
        open_vectors(str(tmp_path / "w2v.bin"))


@pytest.mark.parametrize("name", ["table", "scale", "ngrams"])
def test_non_finite_value_in_directory_is_rejected(name, tmp_path):
    tensors = {"table": np.ones((2, 3), "f2"), "scale": np.ones(2, "f4"), "ngrams": np.ones((4, 3), "f2")}
    tensors[name][1] = np.nan
    Vectors({"a": 0, "b": 1}, tensors, [3, 6]).write(tmp_path)
    with pytest.raises(InputError, match=r"the vector of ('b'|row 1 of `ngrams`) .* NaN"):
        open_vectors(str(tmp_path))


@pytest.mark.filterwarnings("error")
def test_quantization_keeps_all_zero_row():
    keyed_vectors = KeyedVectors(2)
    keyed_vectors.add_vectors(["zero", "other"], np.array([[0, 0], [127, -64]], np.float32))
    vectors = convert_keyed_vectors(keyed_vectors, quantize=True)
    assert vectors.tensors["table"].tolist() == [[0, 0], [127, -64]]
    assert vectors.lookup(["zero", "other"]).tolist() == [[0, 0], [127, -64]]


@pytest.mark.parametrize("compression", [".gz", ".bz2", ".zip"])
def test_compressed_fasttext_matches_uncompressed(compression, fasttext_path, tmp_path):
    path = tmp_path / f"ft.bin{compression}"
    if compression == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.mkdir("model")
            archive.write(fasttext_path, "model/ft.bin")
    else:
        path.write_bytes({".gz": gzip, ".bz2": bz2}[compression].compress(fasttext_path.read_bytes()))
    actual, expected = (
        open_vectors(str(source)).lookup(["the", "unheardof"]) for source in (path, fasttext_path)
    )
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("size", [10, *range(200, 205), 12_000])
def test_truncated_fasttext_error_names_file(size, fasttext_path):
    os.truncate(fasttext_path, size)
    with pytest.raises(InputError, match=r"ft\.bin: cannot be read"):
        open_vectors(str(fasttext_path))


def test_conversion_cached_by_first_release_is_not_reused(tmp_path):
    (path := tmp_path / "vectors.vec").write_text("the 1 2\n")
    (old_directory := get_cache_directory("vectors") / hash_json(hash_file(path))).mkdir()
    Vectors({"the": 0}, {"table": np.zeros((1, 2), "f4")}).write(old_directory)
    assert open_vectors(str(path)).lookup(["the"]).tolist() == [[1, 2]]


@pytest.mark.parametrize("file", ["vectors.json", "vectors.safetensors"])
def test_truncated_file_is_recreated_in_cache_and_named_elsewhere(file, tmp_path):
    open_text(tmp_path, "the 1 2\n")
    directory = get_vectors_directory(str(tmp_path / "vectors.vec"))
    os.truncate(directory / file, (directory / file).stat().st_size - 2)
    shutil.copytree(directory, tmp_path / "copy")
    assert open_vectors(str(tmp_path / "vectors.vec")).lookup(["the"]).tolist() == [[1, 2]]
    with pytest.raises(InputError, match=f"{file}: missing or corrupt"):
        open_vectors(str(tmp_path / "copy"))


def test_rewritten_directory_is_reopened_and_has_new_fingerprint(tmp_path):
    fingerprints = set()
    for words in (["a", "b"], ["b", "a"]):  # only vectors.json differs
        shutil.rmtree(tmp_path / "vectors", ignore_errors=True)
        vectors = Vectors({word: row for row, word in enumerate(words)}, {"table": np.eye(2, dtype="f4")})
        save_vectors(vectors, tmp_path / "vectors")
        assert open_vectors(str(tmp_path / "vectors")).lookup(words).tolist() == [[1, 0], [0, 1]]
        fingerprints.add(compute_fingerprint(str(tmp_path / "vectors")))
    assert len(fingerprints) == 2


def test_pubmed_fingerprint_depends_on_users_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("NER_DATA", str(tmp_path))
    (tmp_path / "vectors").mkdir()
    fingerprints = {compute_fingerprint("pubmed")}
    for content in ("first", "second"):
        (tmp_path / "vectors" / "pubmed.bin").write_text(content)
        fingerprints.add(compute_fingerprint("pubmed"))
    assert len(fingerprints) == 3


def test_offline_fetch_does_not_run_micromamba(tmp_path, monkeypatch):
    (mock_program := tmp_path / "micromamba").write_text("#!/bin/sh\necho mock failure >&2; exit 1\n")
    mock_program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("NER_DATA", str(tmp_path))
    with pytest.raises(MissingResource, match="NER_OFFLINE is set"):
        fetch_spacy_vectors()
    monkeypatch.delenv("NER_OFFLINE")
    with pytest.raises(MissingResource, match="mock failure"):
        fetch_spacy_vectors()
